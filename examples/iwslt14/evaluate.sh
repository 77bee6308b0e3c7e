#!/usr/bin/env bash
# Decodes the test set as the paper does, at beams 1 and 10, and prints tokenised BLEU.
# For NAME.pt, it leaves NAME.beamK.log, NAME.beamK.hyp and NAME.beamK.ref.
# Usage: evaluate.sh DATA CHECKPOINT [FLAGS OF fairseq-generate]
# shellcheck source-path=SCRIPTDIR
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"
require_two_paths "$@"
for flag in "${@:3}"; do
    if [[ ${flag%%=*} == --beam || ${flag%%=*} == --results-path ]]; then
        echo "evaluate.sh sets the beams and the output; for $flag, run fairseq-generate" >&2
        exit 2
    fi
done

words=--replace-unk
[[ ! -e $1/bpe.codes ]] || words=--remove-bpe

# The text of the first line of a kind for each sentence, in the order of the sentences.
lines() {
    grep -a "^$1-" | cut -c 3- | sort -n -s -u -k 1,1 | awk -F '\t' '{ print $NF }'
}

for beam in 1 10; do
    out=${2%.pt}.beam$beam
    fairseq-generate "$1" --path "$2" "${plugin[@]}" \
        --beam "$beam" "$words" --unnormalized --batch-size 128 "${@:3}" >"$out.log"
    lines H <"$out.log" >"$out.hyp"
    lines T <"$out.log" >"$out.ref"
    printf 'beam %2d: ' "$beam"
    alphadm score --tokenized "$out.hyp" "$out.ref"
done
