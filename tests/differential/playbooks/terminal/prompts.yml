- hosts: all
  gather_facts: false
  vars_prompt:
    - {name: word, prompt: Secret word, private: true}
  tasks:
    - debug: {var: number}
    - {name: "Ask [process]", pause: {prompt: Colour}, register: colour}
    - {name: "Ask quietly [process]", pause: {prompt: Animal, echo: false}, register: animal}
    - name: answers
      debug: {msg: "{{ word }} {{ hostvars.h1.colour.user_input }} {{ hostvars.h1.animal.user_input }}"}
    - {name: "Wait [process]", pause: {seconds: 60}, no_log: true}
