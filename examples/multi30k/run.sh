#!/usr/bin/env bash
# Trains a half-size model on Multi30k for ten epochs, and scores its last checkpoint at beam 5.
# DATA is from `alphadm prepare`, as for the paper's comparison in docs/results.md.
# Usage: run.sh DATA SAVE_DIR [FLAGS OF fairseq-train]
# shellcheck source-path=SCRIPTDIR
source "$(dirname "${BASH_SOURCE[0]}")/../iwslt14/common.sh"
require_two_paths "$@"

fairseq-train "$1" --save-dir "$2" "${plugin[@]}" --criterion alpha_divergence \
    --arch lstm_alphadm_iwslt14 --encoder-embed-dim 128 --encoder-hidden-size 64 \
    --decoder-embed-dim 128 --decoder-hidden-size 128 \
    --optimizer sgd --lr 1 --lr-scheduler polynomial_decay --total-num-update 4540 \
    --max-update 4540 --batch-size 64 --sentence-avg --clip-norm 5 \
    --distributed-world-size 1 --no-epoch-checkpoints "${@:3}"

fairseq-generate "$1" --path "$2/checkpoint_last.pt" "${plugin[@]}" \
    --beam 5 --batch-size 128 --quiet
