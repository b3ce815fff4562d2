"""Each section is a module with `run(settings, report)`."""

SECTIONS = (
    "gradients",
    "kernel",
    "mixture",
    "designs",
    "untuned",
    "hardware",
    "starts",
    "adaptive",
    "scaling",
    "interfaces",
    "routes",
    "paper",
)
ON_ACCELERATOR = ("gradients", "kernel", "designs")
