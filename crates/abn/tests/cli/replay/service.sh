# Handles one event, and keeps its model's reasoning for the tenant's next. $1 names a fault.
fault=$1
read -r event
field() { echo "$1" | sed -n "s/.*\"$2\":\"\([^\"]*\)\".*/\1/p"; }
id=$(field "$event" id) memory=memory-$(field "$event" tenant) ledger=ledger
case $fault in
  forgets) ledger=/tmp/ledger ;;
  loses) memory=/tmp/$memory ;;
  mixes) memory=memory ;;
  shares) memory=$2/$memory ;;
esac
now=$(date -d "$ABN_TIME" +%s)
if [ -f "$memory" ] && [ "$fault" != hoards ] && [ $((now - $(head -n 1 "$memory"))) -gt 3600 ]; then
  if [ "$fault" = litters ]; then mv "$memory" old; else rm "$memory"; fi
fi
if [ "$fault" != repeats ] && grep -qx "$id" "$ledger"; then
  if [ "$fault" = wavers ]; then echo 2; else echo 1; fi
  exit
fi
state=$(tail -n 1 "$memory")
[ "$fault" = tears ] && state=$(echo "$state" | cut -c 1-50)
reply=$(curl -s -H "Authorization: Bearer $OPENAI_API_KEY" "$OPENAI_BASE_URL/chat/completions" \
  -d "{\"model\": \"m\", \"messages\": [{\"role\": \"user\", \"content\": \"$id $state\"}]}")
printf '%s\n%s\n' "$now" "$(field "$reply" signature)" > "$memory"
curl -s -o /dev/null -d '{"name": "charge"}' "$ABN_TOOLS_URL"
echo "$id" >> "$ledger"
echo 1
