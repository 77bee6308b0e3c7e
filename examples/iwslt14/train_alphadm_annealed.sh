#!/usr/bin/env bash
# Alpha rises from 0 by 0.03 an epoch, up to the paper's best annealed value.
# Usage: train_alphadm_annealed.sh DATA SAVE_DIR [FLAGS OF fairseq-train]
# shellcheck source-path=SCRIPTDIR
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"
require_two_paths "$@"

exec fairseq-train "$1" --save-dir "$2" "${paper[@]}" \
    --alpha 0.3 --alpha-anneal-step 0.03 --tau 1 --max-edit-ratio 0.25 "${@:3}"
