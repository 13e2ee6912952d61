"""Answer requests to time `prepare`, in whichever version of qcsynth the process imports.

Each line of standard input is a JSON object with a state's name, a map's name and the options.
"""

import json
import sys
import time

from preparation_targets import build_maps, list_benchmark_states

from qcsynth import prepare

if __name__ == "__main__":
    states = {state.name: state for state in list_benchmark_states()}
    for request in map(json.loads, sys.stdin):
        state = states[request["target"]]
        edges = build_maps(state.qubit_count)[request["map"]]
        start_time = time.process_time()
        circuit = prepare(state.vector, edges, progress=False, **request["options"])
        seconds = round(time.process_time() - start_time, 4)
        print(json.dumps({"cnots": circuit.cnots, "seconds": seconds}), flush=True)
