#!/usr/bin/env bash
# Maximum likelihood: no edits, and equal weights.
# Usage: train_ml.sh DATA SAVE_DIR [FLAGS OF fairseq-train]
# shellcheck source-path=SCRIPTDIR
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"
require_two_paths "$@"

exec fairseq-train "$1" --save-dir "$2" "${paper[@]}" \
    --alpha 0 --max-edit-ratio 0 "${@:3}"
