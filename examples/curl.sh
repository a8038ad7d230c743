#!/bin/sh
# A whole study with curl alone. Needs DIALIN_URL and DIALIN_TOKEN; takes a study name and a strategy.
set -eu
study=${1:-from-curl}

call() { # path, JSON body
  curl --silent --show-error --fail-with-body "$DIALIN_URL/v1/$1" \
    --header "Authorization: Bearer $DIALIN_TOKEN" --header 'Content-Type: application/json' ${2:+--data "$2"}
}
field() { sed -n "s/.*\"$1\":\"\{0,1\}\([^\",}]*\).*/\1/p"; } # use jq if you have it

call studies '{"name": "'"$study"'", "strategy": "'"${2:-auto}"'", "max_trials": 25,
               "space": {"x": {"type": "float", "low": -10, "high": 10, "points": 25}}}' >/dev/null

while answer=$(call "studies/$study/ask" '{"wait_seconds": 30}') && [ "$(echo "$answer" | field done)" = false ]; do
  lease=$(echo "$answer" | field lease)
  [ -n "$lease" ] || continue # others hold the last trials
  loss=$(awk -v x="$(echo "$answer" | field x)" 'BEGIN { print (x - 2) ^ 2 }')
  call "studies/$study/trials/$(echo "$answer" | field number)/tell" '{"lease": "'"$lease"'", "value": '"$loss"'}' >/dev/null
done

call "studies/$study/best"
echo
