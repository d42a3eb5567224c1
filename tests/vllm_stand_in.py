"""A local server that behaves like the pinned vLLM, faults included, on a tiny checkpoint.

It shares no code with the defender: transformers' own forward pass, and LoRA through hooks.
"""

import base64
import io
import json
import threading
from contextlib import ExitStack, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import torch
from PIL import Image
from safetensors.torch import load_file
from transformers import AutoImageProcessor, AutoModelForImageTextToText, AutoTokenizer

KEY_PREFIX = "base_model.model."
# Adapter keys under any other prefix are accepted and never applied.
APPLIED_PREFIX = "model.language_model."
FUSED = (("in_proj_qkv", "in_proj_z"), ("in_proj_b", "in_proj_a"))


class Refused(Exception):
    pass


class StandIn:
    """`faults` holds the names of the faults that are switched on."""

    def __init__(self, folder, api_key=None):
        self.base_name, self.api_key, self.max_lora_rank = str(folder), api_key, 64
        self.model = AutoModelForImageTextToText.from_pretrained(folder).eval()
        self.tokenizer = AutoTokenizer.from_pretrained(folder)
        self.processor = AutoImageProcessor.from_pretrained(folder, backend="pil")
        self.adapters, self.faults, self.requests = {}, set(), []
        # Like a prefix cache, it remembers the first weights of every name.
        self._first_weights = {}
        self._lock, self._port = threading.Lock(), 0

    @property
    def url(self):
        return f"http://127.0.0.1:{self._port}"

    @property
    def generated(self):
        return [body for path, body in self.requests if path == "/inference/v1/generate"]

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()

    def start(self):
        """On the same port as before, and without any adapter."""
        self.adapters, self._first_weights = {}, {}
        self._http = _Server(("127.0.0.1", self._port), _Handler)
        self._http.stand_in, self._port = self, self._http.server_port
        threading.Thread(target=self._http.serve_forever, args=[0.01], daemon=True).start()

    def stop(self):
        self._http.shutdown()
        self._http.server_close()

    def answer(self, path, body, authorization):
        routes = {"/v1/models": self._models, "/inference/v1/generate": self._generate}
        if "no runtime updating" not in self.faults:
            routes |= {"/v1/load_lora_adapter": self._load, "/v1/unload_lora_adapter": self._unload}
        if self.api_key and authorization != f"Bearer {self.api_key}":
            return 401, {"error": "Unauthorized"}
        if path not in routes:
            return 404, {"detail": "Not Found"}
        with self._lock:
            self.requests.append((path, body))
            try:
                return 200, routes[path](body)
            except Refused as refusal:
                status, message = refusal.args
                return status, {"error": {"message": message, "code": status}}

    def _models(self, _):
        base = {"id": self.base_name, "root": self.base_name, "parent": None}
        loaded = self.adapters.items()
        return {"data": [base, *({"id": n, "root": p, "parent": base["id"]} for n, p in loaded)]}

    def _load(self, body):
        name, path = body["lora_name"], Path(body["lora_path"])
        if name in self.adapters and not body.get("load_inplace"):
            raise Refused(400, f"The lora adapter '{name}' has already been loaded.")
        weights, rank, _ = self._read(path)
        if rank > self.max_lora_rank:
            raise Refused(500, f"LoRA rank {rank} is greater than max_lora_rank")
        modules = {key.split(".")[-3] for key in weights}
        if any(len(modules.intersection(pair)) == 1 for pair in FUSED):
            raise Refused(500, "'NoneType' object has no attribute 'shape'")
        self.adapters[name] = str(path)
        return f"Success: LoRA adapter '{name}' added successfully."

    def _unload(self, body):
        if self.adapters.pop(body["lora_name"], None) is None:
            raise Refused(404, f"The lora adapter '{body['lora_name']}' cannot be found.")
        return f"Success: LoRA adapter '{body['lora_name']}' removed successfully."

    def _read(self, path):
        try:
            config = json.loads((path / "adapter_config.json").read_text())
            weights = load_file(path / "adapter_model.safetensors")
        except OSError:
            raise Refused(404, f"No adapter found for {path}") from None
        return weights, config["r"], config["lora_alpha"] / config["r"]

    @contextmanager
    def _adapted(self, name):
        with ExitStack() as hooks:
            if name != self.base_name and "adapter ignored" not in self.faults:
                # Read on every use, as if it had always been evicted.
                weights, _, scale = self._read(Path(self.adapters[name]))
                weights = self._first_weights.setdefault(name, weights)
                for key, down in weights.items():
                    module = key.removeprefix(KEY_PREFIX).removesuffix(".lora_A.weight")
                    if "lora_A" in key and module.startswith(APPLIED_PREFIX):
                        delta = scale * weights[key.replace("lora_A", "lora_B")] @ down
                        hook = self.model.get_submodule(module).register_forward_hook(
                            lambda _, inputs, out, delta=delta: out + inputs[0] @ delta.T
                        )
                        hooks.callback(hook.remove)
            yield

    def _generate(self, body):
        if "no scale-out" in self.faults:
            raise Refused(403, "Scale-out endpoints are disabled.")
        if "engine error" in self.faults:
            raise Refused(500, f"Failed on {self.tokenizer.decode(body['token_ids'])}")
        name = body.get("model") or self.base_name
        if "base answers" in self.faults:
            name = self.base_name
        if name != self.base_name and name not in self.adapters:
            raise Refused(404, f"The model `{name}` does not exist.")
        asked = {k: v for k, v in body["sampling_params"].items() if f"no {k}" not in self.faults}
        ids, images = self._expanded(body["token_ids"], body.get("content_parts") or [])
        with self._adapted(name), torch.no_grad():
            reply = {"model": name, "choices": self._choices(ids, images, asked)}
            if asked.get("prompt_logprobs") is not None:
                rows = self._logits([ids], images)[0].log_softmax(-1)
                if "not numbers" in self.faults:
                    rows.fill_(-9999.0)
                start = asked.get("prompt_logprob_start", 0) + 1
                reply["prompt_logprobs"] = [None] * start + [
                    {ids[at]: {"logprob": rows[at - 1, ids[at]].item()}}
                    for at in range(start, len(ids))
                ]
        if body.get("return_token_ids") and "no return_token_ids" not in self.faults:
            reply["prompt_token_ids"] = ids
        return reply

    def _expanded(self, ids, parts):
        if not parts:
            return ids, {}
        pages = [Image.open(io.BytesIO(base64.b64decode(p["url"].split(",")[1]))) for p in parts]
        if "images rescaled" in self.faults:
            pages = [page.resize((page.width * 2, page.height)) for page in pages]
        images = dict(self.processor(images=pages, return_tensors="pt"))
        counts = iter((images["image_grid_thw"].prod(1) // self.processor.merge_size**2).tolist())
        image_id = self.model.config.image_token_id
        return [i for id in ids for i in [id] * (next(counts) if id == image_id else 1)], images

    def _logits(self, rows, images):
        ids = torch.tensor(rows)
        inputs = {key: torch.cat([value] * len(rows)) for key, value in images.items()}
        if images:
            inputs["mm_token_type_ids"] = (ids == self.model.config.image_token_id).int()
        self.model.model.rope_deltas = None
        return self.model(input_ids=ids, use_cache=False, **inputs).logits

    def _choices(self, ids, images, asked):
        defaults = self.model.generation_config  # the checkpoint's own
        temperature = asked.get("temperature", defaults.temperature)
        top_k = asked.get("top_k", defaults.top_k)
        generator = torch.Generator().manual_seed(asked.get("seed") or 0)
        stop_ids = {self.tokenizer.eos_token_id, *asked.get("stop_token_ids", ())}
        rows = [list(ids) for _ in range(asked.get("n", 1))]
        taken = [[] for _ in rows]
        going = list(range(len(rows)))
        while going and len(taken[going[0]]) < asked.get("max_tokens", 16):
            logits = self._logits([rows[row] for row in going], images)[:, -1]
            raw = logits.log_softmax(-1)
            for id, bias in asked.get("logit_bias", {}).items():
                logits[:, int(id)] += bias
            if temperature == 0 or top_k == 1:
                chosen = logits.argmax(-1)
            else:
                odds = (logits / temperature).softmax(-1)
                chosen = torch.multinomial(odds, 1, generator=generator)[:, 0]
            for row, id, logprobs in zip(list(going), chosen.tolist(), raw, strict=True):
                if "placeholder sampled" in self.faults and row == 0:
                    id = self.model.config.image_token_id
                rows[row].append(id)
                taken[row].append({"token_id": id, "logprob": logprobs[id].item()})
                stops = any(stop in self.tokenizer.decode([id]) for stop in asked.get("stop", ()))
                if stops or id in stop_ids or id == self.model.config.image_token_id:
                    going.remove(row)
        return [
            {
                "index": index,
                "finish_reason": "abort" if "aborted" in self.faults else "stop",
                "token_ids": [token["token_id"] for token in tokens],
                "logprobs": {"content": tokens} if asked.get("logprobs") is not None else None,
            }
            for index, tokens in enumerate(taken)
        ]


class _Server(ThreadingHTTPServer):
    request_queue_size = 128


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        status, reply = self.server.stand_in.answer(
            self.path, json.loads(sent or "{}"), self.headers.get("Authorization")
        )
        content = (reply if isinstance(reply, str) else json.dumps(reply)).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST

    def log_message(self, *_):
        pass
