"""A test double of NatronEngine. It accepts only the names in host_api.json, which is recorded
from real Natron, and renders by copying the files of the upstream Read.
"""

import inspect
import json
import re
import shutil
import sys
from pathlib import Path
from types import SimpleNamespace

from tests.natron_plugin.stored_project import parse_project

API = json.loads((Path(__file__).parent / "host_api.json").read_text())
BUILT_IN = "fr.inria.built-in."
TYPE_NAMES = {"Boolean": "Bool", "File": "InputFile"}
INPUT_INDICES = {"Source": 0, "Bg": 0, "B": 0, "A": 1, "Hint": 1, "Mask": 1}


def create_enum(name):
    return SimpleNamespace(**{value: value for value in API["names"][name].split()})


class NameChecked:
    """A camelCase attribute must exist on Natron's `real_class`. Snake case is test-only."""

    def __getattribute__(self, name):
        if "_" not in name:
            real_class = object.__getattribute__(self, "real_class")
            assert name in API["names"][real_class].split(), f"{real_class} has no {name}"
        return object.__getattribute__(self, name)


class Stub(NameChecked):
    def __init__(self, real_class, **return_values):
        self.real_class = real_class
        vars(self).update(
            {name: lambda *_, result=result: result for name, result in return_values.items()}
        )


class Param(NameChecked):
    def __init__(self, name, description, on_change=lambda param: None):
        self.real_class, *self._options = description.split("|")
        self._name, self._on_change, self._kind = name, on_change, self.real_class[:-5]
        default = "" if self._kind in ("String", "File", "OutputFile") else 0
        self._values, self.mock_flags = (
            [default] * 4,
            {"Persistent": True, "EvaluateOnChange": True},
        )

    def __getattr__(self, name):
        """Setters such as setHelp only record their argument in `mock_flags`."""
        if not name.startswith("set"):
            raise AttributeError(name)
        return lambda value: self.mock_flags.__setitem__(name[3:], value)

    def set(self, *values):
        if self._kind == "Choice" and isinstance(values[0], str):
            if values[0] not in self._options:  # Natron would ignore it
                raise ValueError(f"{values[0]} is not one of {self._options}")
            values = [self._options.index(values[0])]
        self._values[: len(values)] = values
        self._on_change(self)

    def setValue(self, value, dimension=0):
        self._values[dimension] = value

    def getValue(self, dimension=0):
        return self._values[dimension]

    get = getValue

    def getValueAtTime(self, time, dimension=0):
        return self._values[dimension]

    def restoreDefaultValue(self):
        self._values[0] = self.mock_flags["DefaultValue"]

    def setAsAlias(self, other):
        assert other.real_class == self.real_class
        other._values = self._values

    def slaveTo(self, other, dimension, other_dimension):
        assert other is not None

    def setExpression(self, text, has_ret):
        self.mock_flags["Expression"] = compile(text, self._name, "exec")

    def setOptions(self, options):
        self._options = [name for name, _ in options]

    def getOptions(self):
        return self._options

    def getOption(self, index):
        return self._options[index]

    def trigger(self):
        self._on_change(self)

    def getScriptName(self):
        return self._name

    def getTypeName(self):
        return TYPE_NAMES.get(self._kind, re.sub(r"\dD", "", self._kind))

    def getNumDimensions(self):
        return 4 if self._kind == "Color" else 2 if "2D" in self._kind else 1

    def getHelp(self):
        return self.mock_flags.get("Help", "")

    def getIsVisible(self):
        return self.mock_flags.get("Visible", True)  # a load discards VisibleByDefault

    def getIsPersistent(self):
        return self.mock_flags["Persistent"] and self._name != "nodeInfos"

    def getEvaluateOnChange(self):
        return self.mock_flags["EvaluateOnChange"]

    def getExpression(self, dimension):
        return "", False

    def getTable(self):
        return self.mock_flags.get("Table", [])

    def random(self, minimum, maximum, time, seed):
        return self._on_change.__self__.mock_cache_hash

    def reloadFile(self):
        self._on_change.__self__.mock_cache_hash += 1

    def _do_nothing(self, *_):
        return None

    getIsAnimated = addParam = _do_nothing


def create_params(owner, on_change=lambda param: None):
    return {name: Param(name, kind, on_change) for name, kind in API["params"][owner].items()}


def find_frame_range(pattern):
    files = Path(pattern).parent.glob(Path(pattern).name.replace("####", "*"))
    numbers = sorted(int(file.suffixes[0][1:]) for file in files) or [1]
    return range(numbers[0], numbers[-1] + 1)


def restore_params(params, stored_params, directory):
    for name in params.keys() & stored_params.keys():
        for dimension, value in enumerate(stored_params[name].values):
            if isinstance(value, str):
                value = value.replace("[Project]", str(directory))
            params[name].setValue(value, dimension)


class Container(NameChecked):
    def getChildren(self):
        return list(self._children)

    def getNode(self, name):
        return next((child for child in self._children if child._name == name), None)


class Effect(Container):
    real_class = "Effect"

    def __init__(self, app, plugin, group, variant=""):
        self._app, self._plugin, self._group = app, plugin, group
        self._name = f"{plugin.rsplit('.', 1)[1]}{len(group._children) + 1}"
        self._children, self._inputs = [], {}
        self._params = create_params(plugin + variant, self._on_param_changed)
        self.mock_frames, self.mock_size, self.mock_aspect = range(1, 2), (161, 91), 1.0
        self.mock_cache_hash = 0
        group._children.append(self)

    def __getattr__(self, name):
        kind = re.fullmatch(r"create(\w+Param)", name)
        if not kind:
            raise AttributeError(name)
        return lambda param_name, label: self._params.setdefault(
            param_name, Param(param_name, kind[1], self._on_param_changed)
        )

    def _on_param_changed(self, param):
        if param._name == "refreshButton":
            frames = self.find_upstream_read().mock_frames
            self._params["nodeInfos"].set(f"<font>{frames[0]} - {frames[-1]}</font>")
        elif "onParamChanged" in self._params and self._params["onParamChanged"].get():
            callback = self._app.resolve_callback(self._params["onParamChanged"].get())
            callback(param, self, self._group, self._app, False)

    def find_upstream_read(self):
        if self._plugin == BUILT_IN + "Input":
            return self._group._inputs[0].find_upstream_read()
        return self._inputs[0].find_upstream_read() if 0 in self._inputs else self

    def connectInput(self, index, node):
        self._inputs[index] = node
        if self.getParam("onInputChanged") and self.getParam("onInputChanged").get():
            callback = self._app.resolve_callback(self.getParam("onInputChanged").get())
            callback(index, self, self._group, self._app)

    def disconnectInput(self, index):
        del self._inputs[index]

    def getInput(self, index):
        if isinstance(index, str):
            inputs = [c._name for c in self._children if c._plugin == BUILT_IN + "Input"]
            index = inputs.index(index)
        return self._inputs.get(index)

    def getMaxInputCount(self):
        return 0 if self._plugin in (BUILT_IN + "Read", BUILT_IN + "Input") else 4

    def getParam(self, name):
        return self._params.get(name)

    def getParams(self):
        return list(self._params.values())

    def getPluginID(self):
        return self._plugin

    def getScriptName(self):
        return self._name

    def setScriptName(self, name):
        self._name = name

    getLabel = getScriptName

    def getOutputFormat(self):
        width, height = self.find_upstream_read().mock_size
        return Stub("RectI", width=width, height=height, left=0, top=height)

    def getPixelAspectRatio(self):
        return self.find_upstream_read().mock_aspect

    def getPremult(self):
        """An OutputMetadata node's setting propagates along first inputs."""
        states = ("Opaque", "Premultiplied", "UnPremultiplied")
        if self._plugin == "net.sf.openfx.NoOpPlugin":
            return f"eImagePremultiplication{states[self._params['outputPremult'].get()]}"
        return (
            self._inputs[0].getPremult() if 0 in self._inputs else "eImagePremultiplicationOpaque"
        )

    def getAvailableLayers(self, index):
        return [Stub("ImageLayer", isColorPlane=True, getNumComponents=3)]

    def getRotoContext(self):
        empty_layer = SimpleNamespace(getChildren=list)
        return SimpleNamespace(getBaseLayer=lambda: empty_layer)

    def destroy(self, reconnect):
        self._group._children.remove(self)

    setPagesOrder = setLabel = refreshUserParamsGUI = Param._do_nothing


class App(Container):
    real_class = "App"

    def __init__(self, app_id, pyplug):
        self._app_id, self._pyplug, self._children = app_id, pyplug, []
        self._params, self.current_frame, self.last_write = create_params("project"), 1, None
        self.mock_render_count = 0

    def resolve_callback(self, callback):
        function = eval(callback, vars(sys.modules["__main__"]))
        spec = inspect.getfullargspec(function)
        assert not spec.annotations, "inspect.getargspec of Python 3.9 and 3.10 rejects annotations"
        assert not (spec.varargs or spec.varkw), "Natron rejects variadic callbacks"
        return function

    def createNode(self, plugin, version=-1, group=None, properties=None):
        if plugin != self._pyplug.getPluginID():
            return Effect(self, plugin, group or self) if plugin in API["params"] else None
        node = Effect(self, BUILT_IN + "Group", group or self)
        self._pyplug.createInstance(self, node)
        return node

    def createReader(self, filename, group=None):
        read = Effect(self, BUILT_IN + "Read", group or self)
        read.getParam("filename").set(filename)
        read.mock_frames = find_frame_range(filename)
        return read

    def createWriter(self, filename, group, properties):
        self.last_write = Effect(self, BUILT_IN + "Write", group, Path(filename).suffix)
        self.last_write.getParam("filename").set(filename)
        return self.last_write

    def render(self, write, first, last):
        self.mock_render_count += 1
        source, target = (
            node.getParam("filename").get() for node in (write.find_upstream_read(), write)
        )
        Path(target).parent.mkdir(exist_ok=True)
        for frame in set(range(first, last + 1)) & set(write.find_upstream_read().mock_frames):
            shutil.copy(*(name.replace("####", f"{frame:04d}") for name in (source, target)))
        self.resolve_callback(write.getParam("afterRender").get())(False, write, self)

    def saveProjectAs(self, filename):
        self.resolve_callback(self._params["beforeProjectSave"].get())(filename, self, False)
        self._params["projectPaths"].setTable([["Project", str(Path(filename).parent)]])
        self._params["projectPath"].set(f"{Path(filename).parent}/")
        values = [param._values for node in self._children for param in node.getParams()]
        Path(filename).write_text(repr(values))

    def loadProject(self, filename):
        """Restore an .ntp file of real Natron. Like Natron, this does not call createInstance."""
        project, directory = parse_project(filename), Path(filename).parent
        restore_params(self._params, project.params, directory)
        self._params["projectPaths"].setTable([["Project", str(directory)]])
        self._restore_nodes(self, project.children, directory)
        self._params["projectPath"].set(f"{directory}/")
        if self._params["afterProjectLoad"].get():
            self.resolve_callback(self._params["afterProjectLoad"].get())(self)

    def _restore_nodes(self, group, stored_nodes, directory):
        for name, stored in stored_nodes.items():
            plugin = BUILT_IN + "Group" if stored.children else stored.plugin_id
            variant = Path(stored.params["filename"].values[0]).suffix if "Write" in plugin else ""
            node = Effect(self, plugin, group, variant)
            node.setScriptName(name)
            if plugin == BUILT_IN + "Write":
                node.getParam("inputPremult").set("premult")  # a default, which is not stored
            if stored.children:
                node.createPageParam("vabcut", "VabCut")
            for param_name, param in stored.params.items() if stored.children else ():
                kind = {"Bool": "Boolean", "InputFile": "File"}.get(
                    param.type_name, param.type_name
                )
                description = "|".join([f"{kind}Param", *param.options])
                node._params[param_name] = Param(param_name, description, node._on_param_changed)
            restore_params(node._params, stored.params, directory)
            if plugin == BUILT_IN + "Read":
                node.mock_frames = find_frame_range(node.getParam("filename").get())
            self._restore_nodes(node, stored.children, directory)
        for name, stored in stored_nodes.items():
            for label, input_name in stored.inputs.items():
                index = INPUT_INDICES[label] if label in INPUT_INDICES else int(label)
                group.getNode(name).connectInput(index, group.getNode(input_name))

    def paste_copy_of(self, node):
        """Like Natron, create a new node and copy only the group's persistent parameters."""
        copy = self.createNode(self._pyplug.getPluginID())
        for param in filter(Param.getIsPersistent, node.getParams()):
            copy.getParam(param._name)._values[:] = param._values
        copy._inputs.update(node._inputs)
        return copy

    def getProjectParam(self, name):
        return self._params.get(name)

    def getAppID(self):
        return self._app_id

    def timelineGetTime(self):
        return self.current_frame


def create_engine_module(apps, headless):
    """Return the NatronEngine module. `apps` is the list of open projects."""
    settings = Stub("AppSettings")
    settings.getParam = create_params("settings").get
    natron = Stub("PyCoreApplication", isBackground=headless, getSettings=settings)
    natron.getNumInstances, natron.getInstance = apps.__len__, apps.__getitem__
    return SimpleNamespace(
        natron=natron,
        BoolNodeCreationProperty=bool,
        Natron=SimpleNamespace(
            ImagePremultiplicationEnum=create_enum("ImagePremultiplicationEnum")
        ),
        StringParam=SimpleNamespace(TypeEnum=create_enum("TypeEnum")),
    )
