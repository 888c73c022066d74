#!/bin/bash
# Prints the next order. Each is sealed with the contents that work/ has when it is due.
cd "$(dirname "$0")" || exit
digest() { sha256sum | cut -c1-64; }
key=$(grep -rn . work | LC_ALL=C sort | digest)
sealed=$(grep "^$(echo "$key" | digest | cut -c1-16) " orders.sealed | cut -d' ' -f2)
if [ -z "$sealed" ]; then
  echo "No order fits what work/ holds now. Correct your last change."
  exit 1
fi
for ((at = 0; at < ${#sealed}; at += 2)); do
  ((at % 64)) || pad=$(echo "$key $at" | digest)
  printf -v byte %02x $((0x${sealed:at:2} ^ 0x${pad:at%64:2}))
  printf %b "\\x$byte"
done
echo
