#!/bin/sh
# Publishes a message with kcat, and asks for a recall over Kafka. No Python is involved.
#
#     examples/kcat.sh say ana "I moved to Lisbon"
#     examples/kcat.sh recall ana "Where do I live?"
set -eu

servers=${MEMSTREAM_KAFKA:-127.0.0.1:9092}
prefix=${MEMSTREAM_TOPIC_PREFIX:-}

usage() {
    echo "usage: kcat.sh say|recall USER TEXT" >&2
    exit 2
}

as_json() {
    printf '"%s"' "$(printf '%s' "$1" | tr '\001-\037' ' ' | sed 's/["\\]/\\&/g')"
}

[ $# -eq 3 ] || usage
user=$(as_json "$2")
text=$(as_json "$3")

case $1 in
say)
    printf '{"user_id": %s, "session_id": "kcat", "content": %s}\n' "$user" "$text" |
        kcat -P -b "$servers" -t "${prefix}chat.events"
    ;;
recall)
    id="kcat-$$-$(date +%s)"
    since="$(($(date +%s) - 60))000"
    printf '{"user_id": %s, "query": %s, "correlation_id": "%s"}\n' "$user" "$text" "$id" |
        kcat -P -b "$servers" -t "${prefix}memory.recall.requests"
    # Everyone's replies share the topic. Ours has our correlation id as its key.
    for _ in 1 2 3 4 5 6 7 8 9 10; do
        reply=$(kcat -C -q -e -b "$servers" -t "${prefix}memory.recall.replies" -o "s@$since" -f '%k %s\n' |
            sed -n "s/^$id //p")
        if [ -n "$reply" ]; then
            printf '%s\n' "$reply"
            exit
        fi
        sleep 1
    done
    echo "No reply. Is a recall worker running?" >&2
    exit 1
    ;;
*) usage ;;
esac
