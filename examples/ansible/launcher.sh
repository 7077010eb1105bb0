#!/bin/sh
# Starts the runner with the libraries that lie beside it, whatever QNN the system has.
here=$(dirname "$(readlink -f "$0")")
export HEXPORT_QNN_DIR="$here/qnn" LD_LIBRARY_PATH="$here/qnn${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
exec "$here/bin/hexport-runner" "$@"
