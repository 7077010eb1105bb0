# `cpack` makes one .deb of the programs and the library.
set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "hexport maintainers")
set(CPACK_PACKAGE_DESCRIPTION "The hexport command, the runner that it copies to boards, and the C and C++ library.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "ca-certificates, libtiff6, openssh-client, python3-pip") # For the hub, TIFF, boards and the SDK.
include(CPack)
