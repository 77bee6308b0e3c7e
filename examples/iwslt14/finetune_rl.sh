#!/usr/bin/env bash
# Entropy-regularised reinforcement learning on sentence BLEU, from a trained model.
# Add --tau 0 for REINFORCE, or --alpha 0.9 for α-DM on the model's own samples.
# Usage: finetune_rl.sh DATA SAVE_DIR CHECKPOINT [FLAGS OF fairseq-train]
# shellcheck source-path=SCRIPTDIR
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"
require_two_paths "$@"
[[ $# -ge 3 && $3 != -* ]] || usage

# RL raises BLEU and worsens perplexity, so BLEU picks the checkpoint and drives the schedule.
validation=(--eval-bleu --eval-bleu-args '{"beam": 1}' --eval-tokenized-bleu)
[[ ! -e $1/bpe.codes ]] || validation+=(--eval-bleu-remove-bpe)

exec fairseq-train "$1" --save-dir "$2" "${paper[@]}" --finetune-from-model "$3" \
    --proposal model --alpha 1 --tau 0.001 --reward bleu --samples-per-source 4 \
    --dropout 0 --max-epoch 5 \
    "${validation[@]}" --best-checkpoint-metric bleu --maximize-best-checkpoint-metric "${@:4}"
