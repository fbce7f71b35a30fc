- acme.old.hello:
  register: outcome
