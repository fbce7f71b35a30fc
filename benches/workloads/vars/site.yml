domain: example.test
packages: [chrony, curl, git, logrotate, nginx, postgresql, redis, rsync]
services:
  web: {port: 8080, user: www, workers: 4, paths: [/srv/www, /var/log/www]}
  cache: {port: 6379, user: redis, workers: 1, paths: [/var/lib/redis]}
  db: {port: 5432, user: postgres, workers: 8, paths: [/var/lib/postgresql, /var/log/postgresql]}
