# shellcheck shell=bash
# What the recipes share. They source this file; it is not run.
set -euo pipefail

# Outside an environment that has the commands, take those that scripts/setup installed.
if ! command -v alphadm >/dev/null; then
    PATH=${ALPHADM_VENV:-$(dirname "${BASH_SOURCE[0]}")/../../.venv}/bin:$PATH
fi

# Prints the comment at the top of the recipe, and stops.
usage() {
    sed -n '2,/^[^#]/s/^# \{0,1\}//p' "$0" | grep -v '^shellcheck' >&2
    exit 2
}

# Stops unless the first two arguments are paths.
require_two_paths() {
    [[ $# -ge 2 && $1 != -* && $2 != -* ]] || usage
}

plugin=(--user-dir alphadm_fairseq --task raml_augmented_translation)

# The paper's model and optimiser, for every objective. A flag that is given later wins.
# fairseq takes a GPU where there is one; on several, it would multiply the batch by their number.
# shellcheck disable=SC2034 # The recipes use it.
paper=(
    "${plugin[@]}" --criterion alpha_divergence --arch lstm_alphadm_iwslt14
    --optimizer sgd --lr 0.5 --lr-scheduler dev_decay --lr-floor 0.05
    --batch-size 128 --sentence-avg --clip-norm 5 --max-epoch 30
    --distributed-world-size 1 --no-epoch-checkpoints
)
