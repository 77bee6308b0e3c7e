#!/usr/bin/env bash
# α-DM word by word, in one pass and with no samples.
# Usage: train_tilted_token.sh DATA SAVE_DIR [FLAGS OF fairseq-train]
# shellcheck source-path=SCRIPTDIR
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"
require_two_paths "$@"

exec fairseq-train "$1" --save-dir "$2" "${paper[@]}" \
    --proposal tilted-token --alpha 0.4 "${@:3}"
