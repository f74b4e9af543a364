#!/usr/bin/env bash
# Lays out the files of an image: image-root.sh DIRECTORY PROGRAM...
set -euo pipefail
umask 022
root=$1
shift

for program in "$@"; do
  install -D "$program" "$root/usr/bin/$(basename "$program")"
  ldd "$program" | grep -o '/[^ ]*' | while read -r library; do
    install -D "$library" "$root$library"
  done
done
install -D -m 644 /etc/ssl/certs/ca-certificates.crt "$root/etc/ssl/certs/ca-certificates.crt"
install -d -m 1777 "$root/tmp"
