- name: Test each board, and put a bundle and its runner there
  hosts: boards
  gather_facts: false # A board that cannot be reached must get its report first.
  vars:
    controller_hexport: "{{ hexport | default('hexport') }}"
    reports_folder: "{{ reports | default('reports') | realpath }}"
    board_folder: "{{ folder | default('~/hexport') }}"
  module_defaults:
    ansible.builtin.command:
      expand_argument_vars: false

  tasks:
    - name: Ask this machine's hexport about the bundle and its own files
      delegate_to: localhost
      become: false
      run_once: true
      block:
        - name: Read the bundle
          ansible.builtin.command:
            argv: ["{{ controller_hexport }}", inspect, "{{ bundle | realpath }}", --json]
          register: inspected
          changed_when: false
          check_mode: false

        - name: Find the runners and Qualcomm's libraries
          ansible.builtin.command:
            argv: ["{{ controller_hexport }}", doctor, --json]
          register: examined
          changed_when: false
          failed_when: examined.stdout == "" # CPU bundles need nothing of Qualcomm's.
          check_mode: false

        - name: Find hexport itself
          ansible.builtin.command:
            argv: [which, "{{ controller_hexport }}"]
          register: located
          changed_when: false
          check_mode: false

        - name: Make the folder for the reports
          ansible.builtin.file:
            path: "{{ reports_folder }}"
            state: directory

    - name: Run the self-test
      tags: self-test
      delegate_to: localhost
      become: false
      vars:
        board: "{{ hostvars[inventory_hostname] }}" # The plain variables would be localhost's here.
        user: "{{ board.ansible_user ~ '@' if 'ansible_user' in board else '' }}"
        host: "{{ board.ansible_host | default(inventory_hostname) }}"
        port: "{{ ':' ~ board.ansible_port if 'ansible_port' in board else '' }}"
      ansible.builtin.command:
        argv:
          - "{{ controller_hexport }}"
          - doctor
          - --device=ssh://{{ user }}{{ '[' ~ host ~ ']' if ':' in host else host }}{{ port }}
          - --self-test
          - --report={{ reports_folder }}/{{ inventory_hostname }}.json
      register: self_test
      changed_when: false
      failed_when: false # The last task judges it.

    - name: Ask the board's architecture
      ansible.builtin.setup:
        gather_subset: ["!all", "!min", platform]

    - name: Install
      vars:
        npu: "{{ (inspected.stdout | from_json).npu | default(none) }}"
        found: "{{ (examined.stdout | from_json).checks | items2dict(key_name='name', value_name='detail') }}"
        lacking: "{{ (examined.stdout | from_json).checks | rejectattr('status', 'eq', 'ok') }}"
        programs: "{{ located.stdout | realpath | dirname }}"
        machine: "{{ architecture | default(ansible_facts.architecture) }}"
        qnn: "{{ found[checks[machine].qnn] }}"
        checks: # Their names in `hexport doctor`.
          aarch64: { runner: runner for boards, qnn: QNN for boards }
          x86_64: { runner: null, qnn: QNN for this host }
        needed: "{{ checks[machine].values() | list if npu else [checks[machine].runner] }}"
        runner:
          aarch64: ["{{ found['runner for boards'] }}"]
          x86_64: ["{{ programs }}/hexport-runner", "{{ programs }}/hexport-qnn-worker"]
        skeletons: # In a QAIRT SDK, and from `hexport sdk install`.
          - "{{ qnn }}/../hexagon-v{{ npu.arch }}/unsigned/libQnnHtpV{{ npu.arch }}Skel.so"
          - "{{ qnn }}/libQnnHtpV{{ npu.arch }}Skel.so"
        common: ["{{ qnn }}/libQnnHtp.so", "{{ qnn }}/libQnnSystem.so"]
        libraries:
          aarch64: ["{{ qnn }}/libQnnHtpV{{ npu.arch }}Stub.so", "{{ lookup('first_found', skeletons) }}"]
          x86_64: [] # Qualcomm's emulator plays the NPU.
      block:
        - name: Check that there is a runner for the architecture
          ansible.builtin.assert:
            that: machine in checks
            fail_msg: hexport's runner needs aarch64 or x86_64, not {{ machine }}
            quiet: true

        - name: Check that this machine has all that the board needs
          ansible.builtin.fail:
            msg: "{{ item.detail }}: {{ item.remedy }}"
          loop: "{{ lacking | selectattr('name', 'in', needed) }}"

        - name: Copy the runner
          ansible.builtin.copy: { src: "{{ item }}", dest: "{{ board_folder }}/bin/", mode: "0755" }
          loop: "{{ runner[machine] }}"

        - name: Copy Qualcomm's libraries
          ansible.builtin.copy: { src: "{{ item }}", dest: "{{ board_folder }}/qnn/", mode: "0644" }
          loop: "{{ common + libraries[machine] if npu else [] }}"

        - name: Copy the emulator's C++ runtime
          ansible.builtin.copy: { src: "{{ item }}", dest: "{{ board_folder }}/onnxruntime_qnn.libs/", mode: "0644" }
          loop: "{{ query('fileglob', qnn ~ '/../onnxruntime_qnn.libs/*') if npu and machine == 'x86_64' else [] }}"

        - name: Copy the launcher
          ansible.builtin.copy: { src: launcher.sh, dest: "{{ board_folder }}/hexport-runner", mode: "0755" }

        - name: Copy the bundle
          ansible.builtin.copy:
            src: "{{ bundle | realpath }}"
            dest: "{{ board_folder }}/{{ bundle | basename }}"
            mode: "0644"

    - name: Fail if the self-test did
      tags: self-test
      ansible.builtin.fail:
        msg: "{{ self_test.stdout_lines + self_test.stderr_lines }}"
      when: not ansible_check_mode and self_test.rc != 0
