"""through_ctypes.py SCENARIO PREFIX MODEL [LIBRARY]. Calls what an engine's header declares, and prints JSON."""

import ctypes
import json
import re
import sys
from ctypes import c_char_p, c_double, c_int, c_size_t, c_void_p
from pathlib import Path

scenario, prefix, model_path = sys.argv[1], Path(sys.argv[2]), sys.argv[3].encode()


class Large(ctypes.Structure):
    """Stands for any struct that travels in memory."""

    _fields_ = (("words", c_size_t * 64),)


def call(function, *arguments, gives=c_void_p):
    function.restype = gives
    return function(*(c_void_p(one) if isinstance(one, int) else one for one in arguments))


def declarations(header):
    """Each function's name, whether it returns a large struct, and its parameters."""
    text = re.sub(r"//.*|/\*[\s\S]*?\*/|#.*", "", header.read_text())
    for result, name, parameters in re.findall(r"_API\s+(?:DEPRECATED\()?([\w\s*]+?)\b(\w+)\s*\(([^()]*)\)", text):
        is_large = re.search(r"(perf_context_data|token_data|(?<!chain)_params)\s*$", result)
        yield name, bool(is_large), [parameter.strip() for parameter in parameters.split(",")]


def call_everything(library, header, released):
    """Makes a call for each parameter that can be a released object, and counts them."""
    calls = 0
    for name, is_large, parameters in declarations(header):
        gives = Large if is_large else c_void_p
        if all(one == "void" or re.fullmatch(r"float\s+\w+", one) for one in parameters):
            # It takes no pointer, and must not mind what is left in the registers.
            call(library[name], *list(released.values())[:1] * 6, gives=gives)
        for at, parameter in enumerate(parameters if "free" not in name else []):
            kind = re.search(r"(\w+)[\s*]+\w+$", parameter)
            if kind and kind[1] in released:
                call(library[name], *(released[kind[1]] if one == at else 0 for one in range(8)), gives=gives)
                calls += 1
    return calls


def open_llama():
    llama = ctypes.CDLL(str(prefix / "lib/libllama.so"))
    llama.llama_backend_init()
    model = call(llama.llama_model_load_from_file, model_path, call(llama.llama_model_default_params, gives=Large))
    context = call(llama.llama_init_from_model, model, call(llama.llama_context_default_params, gives=Large))
    return llama, model, context


def all_of_llama():
    llama, model, context = open_llama()
    released = {
        "llama_context": context,
        "llama_model": model,
        "llama_sampler": call(llama.llama_sampler_init_greedy),
        "llama_vocab": call(llama.llama_model_get_vocab, model),
        "llama_memory_t": call(llama.llama_get_memory, context),
    }
    call(llama.llama_sampler_free, released["llama_sampler"])
    call(llama.llama_free, context)
    call(llama.llama_model_free, model)
    return call_everything(llama, prefix / "include/llama.h", released)


def all_of_whisper():
    whisper = ctypes.CDLL(str(prefix / "lib/libwhisper.so"))
    context = call(whisper.whisper_init_from_file_no_state, model_path)
    released = {"whisper_context": context, "whisper_state": call(whisper.whisper_init_state, context)}
    call(whisper.whisper_free_state, released["whisper_state"])
    call(whisper.whisper_free, context)
    return call_everything(whisper, prefix / "include/whisper.h", released)


def all_of_onnxruntime():
    """Returns how many calls there were, and those that the guard did not fail."""
    text = re.sub(r"//.*|/\*[\s\S]*?\*/", "", next(prefix.rglob("onnxruntime_c_api.h")).read_text())
    members = re.sub(r"\b_(In|Out)\w*(\([^()]*\))?", "", text.partition("struct OrtApi {")[2].partition("\n};")[0])
    base = call(ctypes.CDLL(str(prefix / "lib/libonnxruntime.so")).OrtGetApiBase)

    def slot(table, index):
        return ctypes.CFUNCTYPE(c_void_p)(ctypes.cast(table, ctypes.POINTER(c_void_p))[index])

    api = call(slot(base, 0), int(re.search(r"ORT_API_VERSION (\d+)", text)[1]))
    error_message, create_run_options, release_run_options = (slot(api, index) for index in (2, 39, 97))
    # The guard goes by the address alone.
    released = c_void_p()
    call(create_run_options, ctypes.byref(released))
    call(release_run_options, released)
    calls, missed = 0, []
    for index, member in enumerate(members.split(";")):
        found = re.fullmatch(r"\s*ORT_API2_STATUS\(\s*(\w+),(.*)\)\s*", member, re.DOTALL)
        parameters = found[2].split(",") if found else []
        for at, parameter in enumerate(parameters):
            if re.search(r"\bOrt(Value|Session|IoBinding|RunOptions|SessionOptions)\s*\*\s*\w+$", parameter.strip()):
                status = call(slot(api, index), *(released if one == at else 0 for one in range(len(parameters))))
                calls += 1
                if not status or b"already released" not in call(error_message, status, gives=c_char_p):
                    missed.append(found[1])
    return calls, missed


def later_calls():
    llama, model, context = open_llama()
    later = ctypes.CDLL(sys.argv[4], mode=1)  # RTLD_LAZY
    entered = c_int.in_dll(later, "llama_later_entered")
    batch = call(later.llama_batch_ext_init, context)

    def use_context():
        entered.value = 0
        call(later.llama_later_summary, context, gives=Large)
        call(later.llama_later_forwarder, context)
        getter = call(later.llama_later_getter, context, gives=c_int)
        return [getter, call(later.llama_process, context, 1, batch, gives=c_int), entered.value]

    results = {"live": use_context(), "many": call(later.llama_later_many, context, 1, 2, 3, 4, 5, 6, 7)}
    call(later.llama_later_destroy, context, llama.llama_free)
    results["released"] = use_context()
    results["stale"] = [
        call(later.llama_later_old_version, context, gives=c_int),
        call(later.llama_later_version, context, gives=c_int),
        call(later.llama_later_scale, context, c_double(2), gives=c_double),
    ]
    context = call(llama.llama_init_from_model, model, call(llama.llama_context_default_params, gives=Large))
    call(later.llama_batch_ext_free, batch)
    results["released batch"] = call(later.llama_process, context, 1, batch, gives=c_int)
    return results


print(json.dumps(globals()[scenario]()))
