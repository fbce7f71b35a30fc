set -eu
ansible-playbook site.yml >myelin.log 2>&1
MYELIN_ENABLED=0 ansible-playbook site.yml >stock.log 2>&1
grep -q WARNING stock.log
diff stock.log myelin.log
