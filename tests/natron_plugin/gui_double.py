"""A test double of the part of NatronGui that the node uses: one pane, which shows one viewer."""

from types import SimpleNamespace

CHANNELS = ("Luminance", "RGB", "Red", "Green", "Blue", "Alpha", "Matte")  # the menu's order
DISPLAY_CHANNELS_ENUM = ("RGB", "Red", "Green", "Blue", "Alpha", "Luminance", "Matte")


class GuiApp:
    def __init__(self):
        self.pane1, self.channels = Pane(self), "RGB"

    def getTabWidget(self, name):
        return self.pane1 if name == "pane1" else None

    def getViewer(self, name):
        channels = DISPLAY_CHANNELS_ENUM.index(self.channels)
        return SimpleNamespace(getAInput=lambda: 0, getChannels=lambda: channels)


class Pane:
    def __init__(self, gui_app):
        self._gui_app, self._index = gui_app, 0

    def getCurrentIndex(self):
        return self._index

    def setCurrentIndex(self, index):
        self._index = index

    def getTabLabel(self, index):
        return ("Viewer1", "Progress")[index]

    def currentWidget(self):
        menu = SimpleNamespace(
            setCurrentIndex=lambda index: setattr(self._gui_app, "channels", CHANNELS[index])
        )
        actions = [SimpleNamespace(text=name.__str__, parent=lambda: menu) for name in CHANNELS]
        return SimpleNamespace(findChildren=lambda _: actions)
