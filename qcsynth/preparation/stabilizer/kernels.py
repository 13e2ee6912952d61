"""The numba kernels of the beam search, on bit-packed generators without signs.

The generators of one search node are an array ``rows[plane, word, row]`` of 64-bit words, where
plane 0 holds the X bits and plane 1 holds the Z bits. A move is one integer: see ``decode_move``.
All costs are integers, so that a seed gives the same search on every machine.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from qcsynth.compilation import compile_kernel
from qcsynth.preparation.stabilizer.device import WEIGHT_UNIT
from qcsynth.preparation.stabilizer.paulis import Move

Words = NDArray[np.uint64]
Integers = NDArray[np.int64]

NO_MOVE = np.iinfo(np.int64).max
_NOISE_MASK = 15
_ONE = np.uint64(1)


class CostModel(NamedTuple):
    """The cost function and the move set of one search.

    Attributes:
        is_all_pairs: Whether every pair of qubits is an edge.
        is_css: Whether every row is X alone or Z alone, and must remain so.
        link_weights: The weight that a spanning-tree link between two qubits adds to a row.
        neighbors: The neighbours of each qubit, followed by -1.
        costs: The cost of a row, indexed by its weight.
        move_masks: ``move_masks[source > toggled, p, q]`` has bit ``4 * P + Q`` set for each
            allowed move that toggles the qubit ``toggled`` in the support of a row with Pauli
            ``p`` on ``source`` and ``q`` on ``toggled``. ``P`` acts on the lower qubit.
        depth_penalty: The cost of one layer of two-qubit depth.
    """

    is_all_pairs: bool
    is_css: bool
    link_weights: NDArray[np.int32]
    neighbors: NDArray[np.int32]
    costs: Integers
    move_masks: Integers
    depth_penalty: int


class Workspace(NamedTuple):
    """The scratch arrays of one search.

    Attributes:
        cache: Pairs of a support's hash and its weight, in a direct-mapped table.
        tree: The qubits of a support and their distances, for Prim's algorithm. ``tree[2, 0]``
            counts that algorithm's operations.
        toggle_costs: ``toggle_costs[a, b, p, q]`` is the change in cost from toggling qubit ``b``
            in all rows that have Pauli ``p`` on ``a`` and ``q`` on ``b``. It is zero between uses.
        pair_masks: The moves on each pair that make some row lighter. It is zero between uses.
        counters: The state of the random number generator, and the count of other operations.
    """

    cache: Integers
    tree: Integers
    toggle_costs: NDArray[np.int32]
    pair_masks: NDArray[np.int32]
    counters: Integers


class Beam(NamedTuple):
    """The nodes of one layer of the search. The first axis of each array is the node.

    Attributes:
        rows: The packed generators.
        weights: The weight of each generator.
        costs: The sum of the generators' costs, which is 0 for a product state.
        levels: The two-qubit depth that the moves so far have reached on each qubit.
        path_hashes: A hash of the moves so far that ignores their order.
    """

    rows: Words
    weights: Integers
    costs: Integers
    levels: NDArray[np.int32]
    path_hashes: Integers


def encode_move(move: Move) -> int:
    """Return the integer as which the kernels store ``move``."""
    return move.qubit_a << 20 | move.qubit_b << 4 | move.pauli_a << 2 | move.pauli_b


def decode_move(code: int) -> Move:
    """Return the move that the kernels store as ``code``."""
    return Move(code >> 20, code >> 4 & 0xFFFF, code >> 2 & 3, code & 3)


@compile_kernel()
def count_bits(word: np.uint64) -> int:
    """Return the number of set bits. LLVM compiles this idiom to one instruction."""
    word = word - ((word >> _ONE) & np.uint64(0x5555555555555555))
    pair_mask = np.uint64(0x3333333333333333)
    word = (word & pair_mask) + ((word >> np.uint64(2)) & pair_mask)
    word = (word + (word >> np.uint64(4))) & np.uint64(0x0F0F0F0F0F0F0F0F)
    return np.int64((word * np.uint64(0x0101010101010101)) >> np.uint64(56)).item()


@compile_kernel()
def find_lowest_bit(word: np.uint64) -> int:
    """Return the index of the lowest set bit."""
    return count_bits(~word & (word - _ONE))


@compile_kernel()
def mix_bits(value: int) -> int:
    """Return a 64-bit hash of ``value``, with the finaliser of SplitMix64."""
    word = np.uint64(value) + np.uint64(0x9E3779B97F4A7C15)
    word = (word ^ (word >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ (word >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64(word ^ (word >> np.uint64(31))).item()


@compile_kernel()
def _draw_bits(counters: Integers) -> int:
    counters[0] += 1
    return mix_bits(counters[0])


@compile_kernel()
def _list_qubits(support: Words, qubits: Integers) -> int:
    """Write the indices of the set bits of ``support`` to ``qubits``, and return their number."""
    size = 0
    for word in range(len(support)):
        bits = support[word]
        while bits:
            qubits[size] = 64 * word + find_lowest_bit(bits)
            bits &= bits - _ONE
            size += 1
    return size


@compile_kernel()
def compute_tree_weight(tree: Integers, size: int, link_weights: NDArray[np.int32]) -> int:
    """Return the weight of the support ``tree[0, :size]`` by Prim's algorithm, overwriting it."""
    if size == 0:
        return 0
    qubits, distances = tree[0], tree[1]
    for index in range(size):
        distances[index] = 1 << 30
    tree[2, 0] += size * (size + 24) // 2
    weight, newest = WEIGHT_UNIT, qubits[size - 1]
    for remaining in range(size - 1, 0, -1):
        links, nearest = link_weights[newest], 1 << 60
        for index in range(remaining):
            distance = min(distances[index], links[np.uint64(qubits[index])])
            distances[index] = distance
            nearest = min(nearest, distance << 16 | index)
        weight += nearest >> 16
        index = nearest & 0xFFFF
        newest = qubits[index]
        qubits[index], distances[index] = qubits[remaining - 1], distances[remaining - 1]
    return weight


@compile_kernel()
def _look_up_weight(
    support: Words, link_weights: NDArray[np.int32], cache: Integers, tree: Integers
) -> int:
    """Return the weight of a packed support on a device, from the cache if it is there."""
    key = 0
    for word in range(len(support)):
        key = mix_bits(key ^ np.int64(support[word]).item())
    slot = key & (len(cache) - 1)
    if cache[slot, 0] != key:
        size = _list_qubits(support, tree[0])
        cache[slot, 0], cache[slot, 1] = key, compute_tree_weight(tree, size, link_weights)
    weight: int = cache[slot, 1]
    return weight


@compile_kernel()
def _read_support(rows: Words, row: int, support: Words) -> int:
    """Write the packed support of ``row`` to ``support``, and return its size."""
    size = 0
    for word in range(len(support)):
        support[word] = rows[0, word, row] | rows[1, word, row]
        size += count_bits(support[word])
    return size


@compile_kernel()
def _read_pauli(rows: Words, row: int, qubit: int) -> int:
    word, shift = qubit >> 6, np.uint64(qubit & 63)
    x_bit, z_bit = rows[0, word, row] >> shift & _ONE, rows[1, word, row] >> shift & _ONE
    return np.int64(x_bit | z_bit << _ONE).item()


@compile_kernel()
def _multiply_pauli(rows: Words, row: int, qubit: int, pauli: int) -> None:
    rows[0, qubit >> 6, row] ^= np.uint64(pauli & 1) << np.uint64(qubit & 63)
    rows[1, qubit >> 6, row] ^= np.uint64(pauli >> 1) << np.uint64(qubit & 63)


@compile_kernel()
def insert_candidate(scores: Integers, moves: Integers, score: int, move: int) -> None:
    """Insert a move in the ascending list ``scores``, whose last entry it must improve on."""
    index = len(scores) - 1
    while index > 0 and scores[index - 1] > score:
        scores[index], moves[index] = scores[index - 1], moves[index - 1]
        index -= 1
    scores[index], moves[index] = score, move


@compile_kernel()
def _mark_pair(
    masks: NDArray[np.int32], pairs: Integers, pair_count: int, low: int, high: int, mask: int
) -> int:
    """Add ``mask`` to a pair's moves, list the pair if it is new, and return the list's length."""
    if masks[low, high] == 0:
        pairs[pair_count] = low << 16 | high
        pair_count += 1
    masks[low, high] |= mask | 1  # Bit 0 is no move: it marks the pair as listed.
    return pair_count


@compile_kernel()
def score_moves(
    beam: Beam,
    model: CostModel,
    workspace: Workspace,
    scores: Integers,
    moves: Integers,
    path_hashes: Integers,
) -> None:
    """List the best moves of each node, scored by the cost before generators are multiplied.

    A move on qubits ``a`` and ``b`` toggles at most one of them in the support of a row, so one
    pass over the rows gives the cost of every move. Only moves that make some row lighter are
    listed. ``scores`` must be filled with ``NO_MOVE``.
    """
    qubit_count = beam.levels.shape[1]
    costs, toggle_costs, masks = model.costs, workspace.toggle_costs, workspace.pair_masks
    links, cache, tree = model.link_weights, workspace.cache, workspace.tree
    support = np.empty(beam.rows.shape[2], np.uint64)
    qubits, paulis = np.empty(qubit_count, np.int64), np.empty(qubit_count, np.int64)
    pairs = np.empty(qubit_count * qubit_count // 2, np.int64)
    # On all pairs, growth_costs[a, p] is the cost of adding a qubit to all rows with p on a.
    growth_costs = np.empty((qubit_count, 4), np.int64)
    for node in range(len(beam.costs)):
        rows, pair_count, operations = beam.rows[node], 0, 0
        growth_costs.fill(0)
        for row in range(rows.shape[2]):
            _read_support(rows, row, support)
            size, weight = _list_qubits(support, qubits), beam.weights[node, row]
            for index in range(size):
                paulis[index] = _read_pauli(rows, row, qubits[index])
            if model.is_all_pairs:
                growth = costs[weight + WEIGHT_UNIT] - costs[weight]
                shrinkage = costs[max(weight - WEIGHT_UNIT, 0)] - costs[weight]
                operations += 3 * size * size + 10
                for index in range(size):
                    b, q = qubits[index], paulis[index]
                    growth_costs[b, q] += growth
                    for other in range(index):
                        a, p = qubits[other], paulis[other]
                        toggle_costs[a, b, p, q] += shrinkage
                        toggle_costs[b, a, q, p] += shrinkage
                        toggle_costs[a, b, p, 0] -= growth
                        toggle_costs[b, a, q, 0] -= growth
                        mask = model.move_masks[0, p, q] | model.move_masks[1, q, p]
                        pair_count = _mark_pair(masks, pairs, pair_count, a, b, mask)
                continue
            for index in range(size):
                a, p = qubits[index], paulis[index]
                for b in model.neighbors[a]:
                    if b < 0:
                        break
                    support[b >> 6] ^= _ONE << np.uint64(b & 63)
                    change = costs[_look_up_weight(support, links, cache, tree)] - costs[weight]
                    operations += 40
                    support[b >> 6] ^= _ONE << np.uint64(b & 63)
                    q = _read_pauli(rows, row, b)
                    toggle_costs[a, b, p, q] += change
                    mask = model.move_masks[int(a > b), p, q] if change < 0 else 0
                    pair_count = _mark_pair(masks, pairs, pair_count, min(a, b), max(a, b), mask)
        for pair in pairs[:pair_count]:
            a, b = pair >> 16, pair & 0xFFFF
            level = max(beam.levels[node, a], beam.levels[node, b])
            remaining = np.uint64(masks[a, b] & ~1)
            while remaining:
                move = find_lowest_bit(remaining)
                remaining &= remaining - _ONE
                pauli_a, pauli_b = move >> 2, move & 3
                score = beam.costs[node] + model.depth_penalty * level
                for step in range(2):  # The two Paulis that anticommute with the move's.
                    p, q = (pauli_a + step) % 3 + 1, (pauli_b + step) % 3 + 1
                    score += toggle_costs[a, b, p, 0] + toggle_costs[a, b, p, pauli_b]
                    score += toggle_costs[b, a, q, 0] + toggle_costs[b, a, q, pauli_a]
                    score += growth_costs[a, p] + growth_costs[b, q]
                operations += 12
                if score < scores[node, -1]:
                    score += _draw_bits(workspace.counters) & _NOISE_MASK
                    if score < scores[node, -1]:
                        insert_candidate(scores[node], moves[node], score, pair << 4 | move)
            masks[a, b] = 0
            for p in range(4):
                for q in range(4):
                    toggle_costs[a, b, p, q] = toggle_costs[b, a, p, q] = 0
        for index in range(moves.shape[1]):
            path_hashes[node, index] = beam.path_hashes[node] + mix_bits(moves[node, index])
        workspace.counters[1] += operations + 12 * pair_count


@compile_kernel()
def _reduce_rows(
    rows: Words,
    weights: Integers,
    model: CostModel,
    workspace: Workspace,
    support: Words,
    row_data: Integers,
) -> None:
    """Replace rows by their products with other rows while that lowers the weight.

    ``row_data[0]`` flags the rows that have changed; only products with those are tried. Equal
    weights are exchanged at random, and a single-qubit row always clears its qubit from the others.
    """
    is_changed, sizes, product_sizes, has_x = row_data[0], row_data[1], row_data[2], row_data[3]
    links, cache, tree = model.link_weights, workspace.cache, workspace.tree
    word_count, row_count = rows.shape[1:]
    for row in range(row_count):
        sizes[row] = has_x[row] = 0
        for word in range(word_count):
            sizes[row] += count_bits(rows[0, word, row] | rows[1, word, row])
            has_x[row] |= rows[0, word, row] != 0
    slack = 0 if model.is_all_pairs else 1
    for _ in range(row_count):
        is_reduced = True
        for row in range(row_count):
            if not is_changed[row] or sizes[row] == 0:
                continue
            is_changed[row] = 0
            workspace.counters[1] += row_count * (word_count + 1) + 10
            for other in range(row_count):
                product_sizes[other] = 0
            for word in range(word_count):
                x_bits, z_bits = rows[0, word, row], rows[1, word, row]
                for other in range(row_count):
                    product = (rows[0, word, other] ^ x_bits) | (rows[1, word, other] ^ z_bits)
                    product_sizes[other] += count_bits(product)
            for other in range(row_count):
                size = product_sizes[other]
                if size > max(sizes[row], sizes[other]) + slack:
                    continue
                if other == row or size >= sizes[row] + sizes[other]:
                    continue
                if model.is_css and has_x[row] != has_x[other]:
                    continue
                heavy, light = (row, other) if weights[row] >= weights[other] else (other, row)
                weight = WEIGHT_UNIT * size
                if not model.is_all_pairs:
                    for word in range(word_count):
                        x_bits = rows[0, word, row] ^ rows[0, word, other]
                        support[word] = x_bits | (rows[1, word, row] ^ rows[1, word, other])
                    workspace.counters[1] += 30
                    weight = _look_up_weight(support, links, cache, tree)
                is_lighter = size < sizes[heavy] if sizes[light] == 1 else weight < weights[heavy]
                if is_lighter:
                    is_changed[heavy], is_reduced = 1, False
                elif weight != weights[heavy] or _draw_bits(workspace.counters) & 1:
                    continue
                for word in range(word_count):
                    rows[0, word, heavy] ^= rows[0, word, light]
                    rows[1, word, heavy] ^= rows[1, word, light]
                weights[heavy], sizes[heavy] = weight, size
                if heavy == row:  # The sizes in product_sizes no longer hold.
                    break
        if is_reduced:
            break


@compile_kernel()
def _hash_supports(
    rows: Words, is_all_pairs: bool, support: Words, qubits: Integers, qubit_hashes: Integers
) -> int:
    """Hash the supports of the rows. On all pairs, the hash ignores the order of the qubits."""
    for qubit in range(len(qubit_hashes)):
        qubit_hashes[qubit] = 0 if is_all_pairs else qubit
    total = 0
    for iteration in range(2):
        for row in range(rows.shape[2]):
            if _read_support(rows, row, support) < 2:
                continue
            size = _list_qubits(support, qubits)
            row_hash = mix_bits(size)
            for index in range(size):
                if iteration == 0:
                    qubit_hashes[qubits[index]] += row_hash
                else:
                    row_hash += mix_bits(qubit_hashes[qubits[index]])
            total += mix_bits(row_hash)
    return total


@compile_kernel()
def apply_moves(
    beam: Beam,
    moves: Integers,
    model: CostModel,
    workspace: Workspace,
    scores: Integers,
    state_hashes: Integers,
) -> None:
    """Apply one move to each node in place, and reduce its rows.

    The move 0 applies no gate, and computes the weights of all rows. The kernel writes each
    node's score and a hash that is equal for equivalent nodes.
    """
    links, cache, tree = model.link_weights, workspace.cache, workspace.tree
    word_count, row_count = beam.rows.shape[2:]
    qubit_count = beam.levels.shape[1]
    support, row_data = np.empty(word_count, np.uint64), np.empty((4, row_count), np.int64)
    qubits, qubit_hashes = np.empty(qubit_count, np.int64), np.empty(qubit_count, np.int64)
    for node in range(len(moves)):
        rows, weights, levels = beam.rows[node], beam.weights[node], beam.levels[node]
        move = moves[node]
        a, b, pauli_a, pauli_b = move >> 20, move >> 4 & 0xFFFF, move >> 2 & 3, move & 3
        for row in range(row_count):
            p, q = _read_pauli(rows, row, a), _read_pauli(rows, row, b)
            changes_b, changes_a = p != 0 and p != pauli_a, q != 0 and q != pauli_b
            row_data[0, row] = changes_a or changes_b or move == 0
            if row_data[0, row]:
                _multiply_pauli(rows, row, a, pauli_a * changes_a)
                _multiply_pauli(rows, row, b, pauli_b * changes_b)
                weights[row] = WEIGHT_UNIT * _read_support(rows, row, support)
                if not model.is_all_pairs:
                    weights[row] = _look_up_weight(support, links, cache, tree)
        _reduce_rows(rows, weights, model, workspace, support, row_data)
        if move != 0:
            levels[a] = levels[b] = max(levels[a], levels[b]) + 1
        beam.path_hashes[node] += mix_bits(move)
        cost, support_total, level_total = 0, 0, 0
        for row in range(row_count):
            cost += model.costs[weights[row]]
            support_total += row_data[1, row]
        depth = 0
        for level in levels:
            depth = max(depth, level)
            level_total += level
        beam.costs[node] = cost
        scores[node] = cost + model.depth_penalty * (depth + level_total // 2)
        scores[node] += _draw_bits(workspace.counters) & _NOISE_MASK
        state_hashes[node] = _hash_supports(rows, model.is_all_pairs, support, qubits, qubit_hashes)
        workspace.counters[1] += 6 * support_total + 12 * row_count * word_count + 300


@compile_kernel()
def remove_duplicates(order: Integers, scores: Integers, hashes: Integers, count: int) -> int:
    """Move up to ``count`` indices with distinct hashes to the front, and return how many."""
    seen = np.zeros(4 * min(count, len(order)), np.int64)  # A hash table with linear probing.
    kept_count = 0
    for index in order:
        if kept_count == count or scores[index] == NO_MOVE:
            break
        key = hashes[index] | 1
        slot = (key >> 1) % len(seen)
        while seen[slot] != 0 and seen[slot] != key:
            slot = (slot + 1) % len(seen)
        if seen[slot] == 0:
            seen[slot], order[kept_count] = key, index
            kept_count += 1
    return kept_count


@compile_kernel()
def compute_weights(
    paulis: NDArray[np.uint8], link_weights: NDArray[np.int32], tree: Integers
) -> Integers:
    """Return the weight of each row of an unpacked matrix of Paulis."""
    weights = np.empty(len(paulis), np.int64)
    for row in range(len(paulis)):
        size = 0
        for qubit in range(paulis.shape[1]):
            if paulis[row, qubit]:
                tree[0, size] = qubit
                size += 1
        weights[row] = compute_tree_weight(tree, size, link_weights)
    return weights
