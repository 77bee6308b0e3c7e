#!/usr/bin/env bash
# Trains a Transformer with the recommended objective, averages its last ten checkpoints, exports
# it to SAVE_DIR/model, and scores the test set. DATA needs --joined-dictionary: docs/workflow.md.
# Usage: run.sh DATA SAVE_DIR [FLAGS OF fairseq-train]
# shellcheck source-path=SCRIPTDIR
source "$(dirname "${BASH_SOURCE[0]}")/../iwslt14/common.sh"
require_two_paths "$@"
indexes=("$1"/test.*.idx)
pair=$(basename "${indexes[0]}" | cut -d . -f 2)

fairseq-train "$1" --save-dir "$2" "${plugin[@]}" --criterion alpha_divergence --preset recommended \
    --arch transformer_iwslt_de_en --share-all-embeddings --dropout 0.3 \
    --optimizer adam --adam-betas 0.9,0.98 --weight-decay 0.0001 \
    --lr 0.0005 --lr-scheduler inverse_sqrt --warmup-updates 4000 --max-tokens 4096 \
    --max-epoch 200 --patience 20 --keep-last-epochs 10 --distributed-world-size 1 "${@:3}"

alphadm average "$2" --last 10 --output "$2/average.pt" --overwrite
alphadm export "$2/average.pt" "$2/model" --data "$1" --overwrite
alphadm translate "$2/model" --data "$1" --lenpen auto <"$1/text/test.${pair%-*}" >"$2/test.hyp"
case=()
if grep -qs '"lowercase": true' "$1/manifest.json"; then case=(--lowercase); fi
alphadm score "$2/test.hyp" "$1/text/test.${pair#*-}" "${case[@]}"
