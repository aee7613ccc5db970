"""Which of the user's labels each terminal state is called after."""

import numpy as np

_LABELLED_SHARE = 0.25


def label_votes(label: np.ndarray, terminal: np.ndarray, fate: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give each state's label or −1, and the states in the order of their claim to their label.

    The arguments number each cell's label, terminal state and likeliest fate, with −1 for none. A state takes the
    commonest label of its terminal cells. If few of those are labelled, it takes the commonest of the labels whose
    cells it mostly holds.
    """
    n_states = terminal.max() + 1
    known = label >= 0

    def counts(group: np.ndarray) -> np.ndarray:
        table = np.zeros((n_states + 2, label.max() + 1))
        np.add.at(table, (group[known], label[known]), 1)
        return table[:n_states]

    at_end = counts(terminal)
    held = counts(fate)
    is_labelled = at_end.sum(axis=1) >= _LABELLED_SHARE * np.bincount(terminal[terminal >= 0])
    mostly_held = held > np.bincount(label[known]) / 2
    votes = np.where(is_labelled[:, None], at_end * (held > 0), held * mostly_held)
    chosen = np.where(votes.any(axis=1), votes.argmax(axis=1), -1)
    claim = held[np.arange(n_states), chosen] * (chosen >= 0)
    return chosen, np.argsort(-claim, kind="stable")
