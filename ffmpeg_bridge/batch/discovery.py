"""Finds the clips among a batch's inputs, and the output subdirectory of each."""

from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from ffmpeg_bridge.batch.probing import NotAClipError, has_movie_suffix, probe_video
from ffmpeg_bridge.batch.records import JSON_NAME, PAGE_NAME, STATE_DIRECTORY, load_records
from ffmpeg_bridge.hint_files import list_hint_images
from ffmpeg_bridge.media.footage import HINT_FILE_SUFFIX, Footage, find_footage
from ffmpeg_bridge.media.image_probe import is_animated_image
from ffmpeg_bridge.media.patterns import find_sequences, is_image_path
from vabcore import VabError
from vabcore.prompts import fold_name


@dataclass
class Discovery:
    clips: list[tuple[Footage, Path]] = field(default_factory=list)  # each with its subdirectory
    # The reason for each skipped path that may be footage, and None for the others.
    skipped: dict[Path, str | None] = field(default_factory=dict)
    failures: dict[Path, str] = field(default_factory=dict)  # the cause, by input
    input_directories: dict[Path, Path] = field(default_factory=dict)  # each one's subdirectory
    hint_images: set[Path] = field(default_factory=set)


def find_clips(inputs: list[Path], output_directory: Path) -> Discovery:
    """A single input directory maps to `output_directory`; several each map to a subdirectory."""
    scanner = _Scanner(output_directory)
    discovery = scanner.discovery
    inputs = list(dict.fromkeys(path.absolute() for path in inputs))
    directories = [path for path in inputs if path.is_dir()]
    for path in inputs:
        if path.resolve() == output_directory.resolve():
            raise VabError(
                f"{output_directory} is both input and output; set -o to another directory."
            )
        if path in directories:
            subdirectory = Path(path.resolve().name if len(directories) > 1 else "")
            discovery.input_directories[path] = subdirectory
            scanner.scan_directory(path, subdirectory)
    _remove_hint_images(discovery)
    for path in inputs:
        if path not in directories:
            scanner.add_named_input(path)
    return discovery


def _remove_hint_images(discovery: Discovery) -> None:
    hint_images = {path.resolve() for path in discovery.hint_images if path.is_file()}
    if not hint_images:
        return
    discovery.clips = [
        (footage, subdirectory)
        for footage, subdirectory in discovery.clips
        if not (footage.images and hint_images.issuperset(map(Path.resolve, footage.files)))
    ]
    for path in discovery.skipped:
        if path.resolve() in hint_images:
            discovery.skipped[path] = None


class _Scanner:
    def __init__(self, output_directory: Path) -> None:
        self.discovery = Discovery()
        self._output_directory = output_directory.resolve()
        self._visited: set[Path] = set()
        self._batch_outputs: set[Path] = set()  # recorded by the batches in scanned directories

    def add_named_input(self, path: Path) -> None:
        try:
            if path.is_file() and not is_image_path(path) and not has_movie_suffix(path):
                probe_video(path)
            footage = find_footage(path)
        except NotAClipError as error:
            self.discovery.skipped[path] = error.reason
        except VabError as error:
            self.discovery.failures[path] = str(error)
        else:
            self.discovery.clips.append((footage, Path()))
            self.discovery.skipped.pop(path, None)  # it may also be in an input directory
            self._add_hint_images(footage.hint_file)

    def scan_directory(self, directory: Path, subdirectory: Path | None) -> None:
        """`subdirectory` is None within the output directory, whose clips are skipped."""
        if directory.resolve() in self._visited:
            is_cycle = directory.parent.resolve().is_relative_to(directory.resolve())
            if directory.is_symlink() and not is_cycle:
                self.discovery.skipped[directory] = "a link to a directory that is already included"
            return
        self._visited.add(directory.resolve())
        try:
            entries = sorted(set(directory.iterdir()) - self._batch_outputs)
        except OSError as error:
            self.discovery.failures[directory] = f"{directory} cannot be read: {error.strerror}."
            return
        files: list[Path] = []
        children: list[Path] = []
        for path in entries:
            if path.name.startswith("."):
                self._skip_hidden_entry(path)
            else:
                (children if path.is_dir() else files).append(path)
        for footage in self._find_clips_in(files):
            if subdirectory is None:
                self.discovery.skipped[footage.path] = "inside the output directory"
            else:
                self.discovery.clips.append((footage, subdirectory))
        for child in children:
            is_output = child.resolve() == self._output_directory
            if (child / STATE_DIRECTORY).is_dir():
                self._exclude_batch_outputs(child)
                if not is_output:
                    self.discovery.skipped[child] = "the files that another batch wrote there"
            self.scan_directory(
                child, None if is_output or subdirectory is None else subdirectory / child.name
            )

    def _find_clips_in(self, files: list[Path]) -> list[Footage]:
        clips = [Footage(path) for path in files if has_movie_suffix(path)]
        clips += [
            Footage.from_sequence(pattern, images)
            for pattern, images in find_sequences(files).items()
            if len(images) > 1 and not _is_animation(images[min(images)])
        ]
        used_paths = {path for footage in clips for path in footage.files}
        stems = {fold_name(footage.stem) for footage in clips}
        hint_files = {path for path in files if path.name.endswith(HINT_FILE_SUFFIX)}
        for path in sorted(set(files) - used_paths - hint_files):
            try:
                footage = _identify_clip(path)
            except NotAClipError as error:
                self.discovery.skipped[path] = error.reason
                continue
            if fold_name(footage.stem) in stems:
                self.discovery.skipped[path] = "another clip has the same name"
            else:
                clips.append(footage)
                stems.add(fold_name(footage.stem))
        for path in hint_files:
            self._add_hint_images(path)
        # Names are folded because the file system may be case-insensitive.
        used_hint_files = {fold_name(f.hint_file.name) for f in clips if f.hint_file.exists()}
        for path in sorted(hint_files):
            if fold_name(path.name) not in used_hint_files and path.exists():
                self.discovery.skipped[path] = "a hint file whose name matches no clip"
        return clips

    def _skip_hidden_entry(self, path: Path) -> None:
        is_metadata = path.name.startswith(("._", STATE_DIRECTORY))  # "._" is AppleDouble
        if not is_metadata and (path.is_dir() or has_movie_suffix(path) or is_image_path(path)):
            self.discovery.skipped[path] = "hidden"

    def _exclude_batch_outputs(self, root: Path) -> None:
        self._batch_outputs |= {root / PAGE_NAME, root / JSON_NAME}
        with suppress(VabError):  # a later release's outputs count as footage
            for record in load_records(root).values():
                self._batch_outputs.update(root / path for path in record.list_output_paths())

    def _add_hint_images(self, hint_file: Path) -> None:
        with suppress(VabError):  # its clip reports the error
            self.discovery.hint_images.update(list_hint_images(hint_file))


def _is_animation(path: Path) -> bool:
    return path.is_file() and is_animated_image(path)


def _identify_clip(path: Path) -> Footage:
    """Return the footage of a file that has no movie extension and is in no sequence."""
    if not is_image_path(path) or not path.is_file():
        probe_video(path)
    elif not is_animated_image(path):
        raise NotAClipError("an image in no sequence; name it as an input to include it")
    return Footage(path)
