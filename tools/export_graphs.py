"""Exports the PyTorch modules as the weightless graphs in vabcore/models/graphs.

python -m tools.export_graphs [GRAPH ...]
"""

import argparse
import io
import json
import warnings
import zipfile
from functools import partial
from pathlib import Path
from typing import Any

import onnx
import torch
import transformers
from transformers.core_model_loading import revert_weight_conversion

from vabcore.models.architectures import DETR, SAM2, ModelFamily
from vabcore.models.graph_files import GRAPH_DIRECTORY, GRAPH_ENTRY, WEIGHTS_ENTRY
from vabcore.models.modules import MODULE_CLASSES
from vabcore.models.modules.common import add_opencv_node

TRACER_OPSET = 20  # the tracer's last
GRAPH_OPSET = 23  # the first with Attention and RotaryEmbedding
GRID_SIDE = 30  # of the example inputs: no window size divides it, so padding stays in the graph

type ExampleInput = tuple[torch.Tensor, tuple[int, ...]]  # with the axes whose size may vary


def create_example_inputs(network: str) -> list[ExampleInput]:
    def create_grid(channel_count: int, stride: int) -> ExampleInput:
        side = GRID_SIDE * 16 // stride
        return torch.zeros(1, channel_count, side, side), (2, 3)

    coarse, mask = create_grid(256, 16), create_grid(1, 1)
    flags = [(torch.ones(1), ()) for _ in range(2)]
    points = [(torch.zeros(3, 2), (0,)), (torch.zeros(3, dtype=torch.int64), (0,))]
    memories = [
        (torch.zeros(3, GRID_SIDE**2, 64), (0, 1)),
        (torch.zeros(3, 256), (0,)),
        (torch.zeros(3), (0,)),
    ]
    inputs: dict[str, list[ExampleInput]] = {
        "image_encoder": [create_grid(3, 1)],
        "mask_decoder": [create_grid(32, 4), create_grid(64, 8), coarse, *points, *flags],
        "mask_prompt_encoder": [coarse, mask],
        "memory_attention": [coarse, *memories],
        "memory_encoder": [coarse, mask, (torch.zeros(1, 256), ()), flags[0]],
        "object_detector": [(torch.zeros(1, 3, 360, 640), (2, 3))],
    }
    return inputs[network]


def create_model(family: ModelFamily, variant: str) -> transformers.PreTrainedModel:
    """With random weights."""
    values: dict[str, Any] = {}
    for path, value in family.variants[variant].items():
        *parents, key = path.split(".")
        section = values
        for parent in parents:
            section = section.setdefault(parent, {})
        section[key] = value
    model_class = getattr(transformers, family.model_class)
    return model_class(model_class.config_class(**values)).eval().requires_grad_(False)


def export_graph(model: transformers.PreTrainedModel, network: str, path: Path) -> None:
    stored_names = {f"model.{name}": stored for name, stored in get_stored_names(model).items()}
    inputs = create_example_inputs(network)
    proto = trace_module(MODULE_CLASSES[network](model).eval(), inputs)
    graph, tensors = proto.graph, model.state_dict(prefix="model.")
    merge_duplicate_nodes(graph)
    remove_unused_nodes(graph)
    used_names = {name for node in graph.node for name in node.input}
    weight_shapes = {
        stored: list(tensors[name].shape)
        for name, stored in stored_names.items()
        if name in used_names
    }
    del graph.input[len(inputs) :]  # the weights, which become initializers at load time
    rename_values(graph, stored_names)
    for node in graph.node:
        node.domain = ""
    del proto.opset_import[:]
    proto.opset_import.add(version=GRAPH_OPSET)
    with zipfile.ZipFile(path, "w") as archive:
        for entry, content in (
            (GRAPH_ENTRY, proto.SerializeToString()),
            (WEIGHTS_ENTRY, json.dumps(weight_shapes)),
        ):
            archive.writestr(zipfile.ZipInfo(entry), content, zipfile.ZIP_DEFLATED, 9)


def get_stored_names(model: transformers.PreTrainedModel) -> dict[str, str]:
    """Each tensor's name in model.safetensors, by its name in `model`."""
    tensors = model.state_dict()
    stored = {id(each): name for name, each in revert_weight_conversion(model, tensors).items()}
    return {name: stored[id(each)] for name, each in tensors.items()}


def trace_module(module: torch.nn.Module, inputs: list[ExampleInput]) -> onnx.ModelProto:
    """With the TorchScript tracer: `torch.export` cannot solve the window padding's shapes."""
    for name, translate in {
        "linear": translate_linear,
        "scaled_dot_product_attention": translate_attention,
        "gelu": partial(translate_activation, "Gelu"),
        "sigmoid": partial(translate_activation, "Sigmoid"),
    }.items():
        torch.onnx.register_custom_op_symbolic(f"aten::{name}", translate, TRACER_OPSET)
    axes = {f"input_{index}": list(each) for index, (_, each) in enumerate(inputs)}
    with warnings.catch_warnings(action="ignore"), io.BytesIO() as file:
        torch.onnx.export(
            module,
            tuple(tensor for tensor, _ in inputs),
            file,
            dynamo=False,
            export_params=False,
            keep_initializers_as_inputs=True,  # or weights with equal values are merged
            do_constant_folding=False,
            opset_version=TRACER_OPSET,
            input_names=list(axes),
            dynamic_axes=axes,
        )
        return onnx.load_model_from_string(file.getvalue())


def translate_linear(graph: Any, tokens: Any, weight: Any, bias: Any) -> Any:
    """OpenCV packs Gemm's weights once, and with `flatten_a` off takes tokens of any rank."""
    operands = [tokens, weight] if bias.node().mustBeNone() else [tokens, weight, bias]
    return add_opencv_node(graph, "Gemm", *operands, transB_i=1, flatten_a_i=0)


def translate_attention(graph: Any, query: Any, key: Any, value: Any, *_: Any) -> Any:
    """Transformers' layers call it here with no mask, and with the default scale."""
    return add_opencv_node(graph, "Attention", query, key, value)


def translate_activation(operator: str, graph: Any, values: Any, *_: Any) -> Any:
    """Behind a Reshape that changes nothing, so that OpenCV does not fuse it into a Gemm.

    Fused, each thread's last elements take a scalar path, which rounds differently.
    """
    same_shape = graph.op("Constant", value_t=torch.zeros(values.type().dim(), dtype=torch.int64))
    return graph.op(operator, add_opencv_node(graph, "Reshape", values, same_shape))


def merge_duplicate_nodes(graph: onnx.GraphProto) -> None:
    """OpenCV's load time grows faster than the node count."""
    first_outputs: dict[tuple[object, ...], list[str]] = {}
    replacements: dict[str, str] = {}
    for node in graph.node:
        node.input[:] = [replacements.get(name, name) for name in node.input]
        key = (node.op_type, *node.input, *(each.SerializeToString() for each in node.attribute))
        originals = first_outputs.setdefault(key, list(node.output))
        replacements.update(zip(node.output, originals, strict=True))


def remove_unused_nodes(graph: onnx.GraphProto) -> None:
    used_names, used_nodes = {output.name for output in graph.output}, []
    for node in reversed(graph.node):
        if used_names.intersection(node.output):
            used_names.update(node.input)
            used_nodes.append(node)
    del graph.node[:]
    graph.node.extend(reversed(used_nodes))


def rename_values(graph: onnx.GraphProto, stored_names: dict[str, str]) -> None:
    """Give the weights their stored names, and number the rest. Inferred shapes are removed."""
    names = {"": "", **stored_names, **{each.name: each.name for each in graph.input}}
    for index, node in enumerate(graph.node):
        node.name = f"{node.op_type}_{index}"
        node.ClearField("doc_string")
        node.input[:] = [names[name] for name in node.input]
        node.output[:] = [names.setdefault(name, f"v{len(names)}") for name in node.output]
    for output in graph.output:
        output.name = names[output.name]
        output.type.tensor_type.ClearField("shape")
    del graph.value_info[:]


def get_graph_sources() -> dict[str, tuple[ModelFamily, str, str]]:
    """A family, variant and network that produce each graph, by its name."""
    sources: dict[str, tuple[ModelFamily, str, str]] = {}
    for family in (SAM2, DETR):
        for variant in family.variants:
            for network, name in family.get_graph_names(variant).items():
                sources.setdefault(name, (family, variant, network))
    return sources


def main() -> None:
    graphs = get_graph_sources()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("graphs", nargs="*", choices=graphs, metavar="GRAPH", help="default: all")
    for name in parser.parse_args().graphs or graphs:
        family, variant, network = graphs[name]
        path = GRAPH_DIRECTORY / f"{name}.zip"
        export_graph(create_model(family, variant), network, path)
        print(f"{path.name}: {path.stat().st_size / 1000:.0f} kB", flush=True)


if __name__ == "__main__":
    main()
