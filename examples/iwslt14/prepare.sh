#!/usr/bin/env bash
# Makes the paper's data in the folder DATA. Without an archive, it downloads one (20 MB).
# Usage: prepare.sh DATA [ARCHIVE_OR_FOLDER] [FLAGS OF alphadm prepare-iwslt14]
# shellcheck source-path=SCRIPTDIR
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"
[[ $# -ge 1 && $1 != -* ]] || usage

exec alphadm prepare-iwslt14 --out "$@"
