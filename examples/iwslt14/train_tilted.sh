#!/usr/bin/env bash
# Consistent α-DM on the model's own plausible errors, four samples a source.
# Usage: train_tilted.sh DATA SAVE_DIR [FLAGS OF fairseq-train]
# shellcheck source-path=SCRIPTDIR
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"
require_two_paths "$@"

exec fairseq-train "$1" --save-dir "$2" "${paper[@]}" \
    --proposal tilted --alpha 0.4 --samples-per-source 4 "${@:3}"
