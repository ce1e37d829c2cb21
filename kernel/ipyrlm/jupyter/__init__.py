"""The kernel, its magics, and what a run looks like in a notebook.

Each of these imports only from those below it:

    confined, kernel   the two kernels' entry points
    extension          hooks everything below into a running ipykernel
    magics/            `%%rlm`, `%rlm` and their completion
    notebook           the state that lasts as long as the kernel
    interaction/       what one of the user's cells shows, and what it asks them
    widgets/           the run panel, pagers, cards and prompts
    execution/         running the model's code among the user's variables
    cells/             steps and answers as bundles, cells and notebooks
    encryption         whether this ipykernel can encrypt its connection
    render/            safe HTML, Markdown and text, from `templates/`

So that the kernel starts quickly, `extension`, `notebook` and `front_end` import most of the rest
at its first use.
"""
