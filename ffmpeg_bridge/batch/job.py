"""One clip of a batch: its input, output, options and stored state."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from ffmpeg_bridge.batch.fingerprints import get_file_signatures
from ffmpeg_bridge.batch.records import (
    JSON_NAME,
    PAGE_NAME,
    Record,
    get_record_directory,
    get_work_directory,
    load_record,
)
from ffmpeg_bridge.batch.redaction import PathRedactor
from ffmpeg_bridge.media.footage import Footage
from ffmpeg_bridge.media.formats import Target
from ffmpeg_bridge.media.object_targets import ObjectTemplate
from ffmpeg_bridge.render import RenderOptions
from ffmpeg_bridge.writers.staging import (
    check_not_input,
    check_overwrite_allowed,
    compute_short_hash,
    get_file_identities,
)
from vabcore import VabError


@dataclass(frozen=True, eq=False, kw_only=True)
class Job:
    """Its paths are absolute, so that they are valid on every machine of a cluster."""

    footage: Footage
    target: Target
    options: RenderOptions  # without the hints of `footage.hint_file`
    root: Path
    redactor: PathRedactor
    input_fingerprint: str
    fingerprint: str
    overwrite: bool
    chunk_length: int
    template: ObjectTemplate | None  # if given, `target` stands for one output for each object
    protected_files: list[Path]  # the batch's inputs, if the plan could not check the outputs

    @property
    def name(self) -> str:
        return self.target.path.relative_to(self.root).as_posix()

    @property
    def key(self) -> str:
        return compute_short_hash(self.name)

    @property
    def record_path(self) -> Path:
        return get_record_directory(self.root) / f"{self.key}.json"

    @property
    def workspace(self) -> Path:
        return get_work_directory(self.root) / self.key

    def is_done(self) -> bool:
        return self.matches_record(load_record(self.record_path))

    @property
    def uses_object_names(self) -> bool:
        return self.template is not None or self.options.has_layers

    def list_targets(self, record: Record | None, names: Iterable[str] = ()) -> list[Target]:
        """List the outputs. With a template, they are of the objects in `record` and `names`."""
        if self.template is None:
            return [self.target]
        names = dict.fromkeys([*(record.object_files if record else ()), *names])
        return [self.template.expand(self.target, name) for name in names]

    def get_signatures(self, target: Target, files: Iterable[Path]) -> list[str]:
        """Return the signatures that `files` have once they are published as `target`."""
        directory = target.path.parent.relative_to(self.root).as_posix()
        prefix = f"{directory}/" if self.template else ""
        return [prefix + signature for signature in get_file_signatures(files)]

    def get_existing_signatures(self, targets: Iterable[Target]) -> list[str]:
        return [
            signature
            for target in targets
            for signature in self.get_signatures(target, target.list_existing_paths())
        ]

    def matches_record(self, record: Record | None) -> bool:
        """Whether `record` describes this job, and its output files are unchanged."""
        if record is None or record.job_fingerprint != self.fingerprint:
            return False
        return self.get_existing_signatures(self.list_targets(record)) == record.output_signatures

    def check_replaceable(
        self, record: Record | None, input_digest: str | None = None, names: Iterable[str] = ()
    ) -> None:
        """Raise if writing `list_targets(record, names)` would replace files that must be kept."""
        for target in self.list_targets(record, names):
            top_name = target.path.relative_to(self.root).parts[0]
            if self.template and top_name.casefold() in (PAGE_NAME, JSON_NAME):
                raise VabError(f"{top_name} is the batch's review file; rename the object.")
            if existing_paths := target.list_existing_paths():
                check_not_input(target, get_file_identities(self.protected_files))
                check_overwrite_allowed(existing_paths, overwrite=True)
            if not self.overwrite and (
                conflict := self.find_conflict(target, record, input_digest)
            ):
                raise VabError(conflict)

    def find_conflict(
        self, target: Target, record: Record | None, input_digest: str | None
    ) -> str | None:
        """Explain why replacing the existing files of `target` needs --overwrite, if it does.

        It does not if the batch wrote those files from this input, so that they can be made again.
        """
        existing_paths = target.list_existing_paths()
        if not existing_paths:
            return None
        if (
            record is None
            or not all(path.is_file() for path in existing_paths)
            or not {*record.output_signatures, *record.replaced_signatures}.issuperset(
                self.get_signatures(target, existing_paths)
            )
        ):
            return (
                f"{target} exists, and is not as this batch wrote it; move it, or add --overwrite."
            )
        has_other_digest = input_digest and record.input_digest not in (None, input_digest)
        if record.input_fingerprint == self.input_fingerprint and not has_other_digest:
            return None
        difference = "content" if record.input_digest else "content or date"
        return (
            f"{target} was made from an earlier {record.input_name}, whose {difference} "
            f"differs from {self.footage}; use another directory, or add --overwrite to replace it."
        )
