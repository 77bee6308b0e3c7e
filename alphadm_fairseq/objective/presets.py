"""Named settings for --preset. Any flag that is given wins over them."""

from typing import Any

_LABEL_SMOOTHING = {"alpha": 0.0, "max_edit_ratio": 0.0, "label_smoothing": 0.1}

PRESETS: dict[str, dict[str, Any]] = {
    "recommended": {**_LABEL_SMOOTHING, "consistency": 1.5},  # from measurements/README.md
    "label-smoothing": _LABEL_SMOOTHING,
    "r-drop": {  # Liang et al. 2021
        **_LABEL_SMOOTHING,
        "consistency": 5.0,
        "consistency_alpha": 1.0,
        "consistency_form": "symmetric",
    },
    "simcut": {  # Gao et al. 2022
        **_LABEL_SMOOTHING,
        "consistency": 3.0,
        "consistency_alpha": 1.0,
        "view_noise": 0.05,
        "view_noise_kind": "cut",
        "view_likelihood": "clean",
    },
}
