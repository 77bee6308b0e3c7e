#!/usr/bin/env bash
# RAML as Norouzi et al. run it: insertions, deletions and substitutions.
# Usage: train_payoff_edit.sh DATA SAVE_DIR [FLAGS OF fairseq-train]
# shellcheck source-path=SCRIPTDIR
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"
require_two_paths "$@"

exec fairseq-train "$1" --save-dir "$2" "${paper[@]}" \
    --proposal payoff-edit --alpha 0 --tau 0.85 --tau-scale vocab "${@:3}"
