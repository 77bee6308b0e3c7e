#!/usr/bin/env bash
# RAML as the paper runs it: edited targets, weighted by their reward alone.
# Usage: train_raml.sh DATA SAVE_DIR [FLAGS OF fairseq-train]
# shellcheck source-path=SCRIPTDIR
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"
require_two_paths "$@"

exec fairseq-train "$1" --save-dir "$2" "${paper[@]}" \
    --alpha 0 --tau 1 --max-edit-ratio 0.25 "${@:3}"
