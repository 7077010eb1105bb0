"""ONNX models written as expressions, with seeded weights: `s.Relu(s.dense(x, 32))`."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from onnx_graphs import IR_VERSION, port

OPSET = helper.make_opsetid("", 20)


class Sketch:
    """Each operator is a method, which takes values' names, constants and None, and gives the name of its result."""

    def __init__(self, seed=0):
        self.rng = np.random.default_rng(seed)
        self._inputs, self._nodes, self._constants, self._types = [], [], {}, {}

    def input(self, name, shape, dtype=TensorProto.FLOAT):
        self._inputs.append(port(name, shape, dtype))
        self._types[name] = self._inputs[-1].type
        return name

    def shape(self, name):
        return [dimension.dim_value for dimension in self._types[name].tensor_type.shape.dim]

    def normal(self, *shape):
        return self.rng.standard_normal(shape)

    def _name_of(self, operand):
        if operand is None or isinstance(operand, str):
            return operand or ""
        array, name = np.asarray(operand), f"constant{len(self._constants)}"
        tensor = self._constants[name] = numpy_helper.from_array(
            array.astype("f") if array.dtype == float else array, name
        )
        self._types[name] = helper.make_tensor_type_proto(tensor.data_type, tensor.dims)
        return name

    def __getattr__(self, operator):
        def apply(*operands, **attributes):
            name = f"{operator.lower()}{len(self._nodes)}"
            self._nodes.append(helper.make_node(operator, map(self._name_of, operands), [name], name, **attributes))
            schema, types = onnx.defs.get_schema(operator, OPSET.version), self._types
            read = [name for name in self._nodes[-1].input if name]
            data = {name: self._constants[name] for name in read if name in self._constants}
            types |= onnx.shape_inference.infer_node_outputs(
                schema, self._nodes[-1], {name: types[name] for name in read}, data, opset_imports=[OPSET]
            )
            return name

        return apply

    def dense(self, x, width, gain=1.0, bias=None):
        """The gain may be one for each output."""
        depth = self.shape(x)[-1]
        product = self.MatMul(x, self.normal(depth, width) * gain / depth**0.5)
        return self.Add(product, self.normal(width) * gain / 8 if bias is None else bias)

    def conv(self, x, width, taps=3, stride=1):
        depth = self.shape(x)[1]
        weights = self.normal(width, depth, taps, taps) / taps / depth**0.5
        return self.Conv(x, weights, self.normal(width) / 8, strides=[stride] * 2, pads=[taps // 2] * 4)

    def attention(self, queries, tokens, heads, depth, mask=None):
        """A mask is added to the scores, or is a function of them."""

        def by_head(x, order):
            return self.Transpose(self.Reshape(self.dense(x, heads * depth), [0, 0, heads, depth]), perm=order)

        scores = self.Div(self.MatMul(by_head(queries, [0, 2, 1, 3]), by_head(tokens, [0, 2, 3, 1])), depth**0.5)
        if mask is not None:
            scores = mask(scores) if callable(mask) else self.Add(scores, mask)
        mixed = self.MatMul(self.Softmax(scores, axis=-1), by_head(tokens, [0, 2, 1, 3]))
        return self.Reshape(self.Transpose(mixed, perm=[0, 2, 1, 3]), [0, 0, heads * depth])

    def model(self, result):
        """All that the result needs, whose name becomes y."""
        needed, nodes = {result}, [helper.make_node("Identity", [result], ["y"])]
        for node in reversed(self._nodes):
            if node.output[0] in needed:
                nodes.insert(0, node)
                needed.update(node.input)
        constants = [tensor for name, tensor in self._constants.items() if name in needed]
        output = helper.make_value_info("y", self._types[result])
        graph = helper.make_graph(nodes, "sketch", self._inputs, [output], constants)
        return helper.make_model(graph, opset_imports=[OPSET], ir_version=IR_VERSION)
