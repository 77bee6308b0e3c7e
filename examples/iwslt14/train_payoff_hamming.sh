#!/usr/bin/env bash
# RAML as Norouzi et al. define it: samples of the payoff distribution for the Hamming distance.
# Usage: train_payoff_hamming.sh DATA SAVE_DIR [FLAGS OF fairseq-train]
# shellcheck source-path=SCRIPTDIR
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"
require_two_paths "$@"

exec fairseq-train "$1" --save-dir "$2" "${paper[@]}" \
    --proposal payoff-hamming --alpha 0 --tau 0.85 --tau-scale vocab "${@:3}"
