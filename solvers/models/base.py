"""What a physical model may add to the flow. Every hook is optional."""

from collections.abc import Collection, Mapping, Sequence
from typing import ClassVar, NamedTuple

from numpy.typing import ArrayLike

from directrix.runtime.base import Switch
from directrix.solvers.case.case import Case
from directrix.solvers.case.formulas import Formula
from directrix.solvers.case.keys import Key
from directrix.solvers.clock import Moment
from directrix.solvers.flow import Flow
from directrix.solvers.grid import Grid, Reals
from directrix.solvers.layout import Claim, Layout, Variable
from directrix.solvers.models.cell_lists import Mask
from directrix.solvers.scheme import Scheme

Series = dict[str, Reals]  # columns of equal length by name, "time" first


class Stage(NamedTuple):
    """A Runge-Kutta stage, which makes (own*(state + dt*rhs) + earlier*start)/(own + earlier)."""

    now: Moment  # the step's start, with its dt
    own: int
    earlier: int
    time: float  # of the state that the stage starts with


class Model:
    """The constructor reads and checks the case, and needs no device. Hooks are listed in the order of their calls."""

    title: ClassVar[str]
    name: ClassVar[str]  # in messages
    keys: ClassVar[tuple[Key, ...]]
    switch: ClassVar[str]  # the key that turns it on, and the name of its slices in the layout
    needs: ClassVar[Mapping[str, Collection[int]]] = {}  # the values that other keys must have
    excludes: ClassVar[Mapping[str, str]] = {}  # keys that must be off, each with the name of what it turns on

    scheme: Scheme | None = None  # in place of reconstruction and a Riemann solver
    modules: Sequence[str] = ()  # kernel files that define hooks of `kernels/physics.fpp`
    variables: Sequence[Variable] = ()
    constants: Sequence[ArrayLike] = ()  # rows for the kernels' table: a value, or one for each fluid or size
    num_derived = num_reconstructed = num_scratch = 0  # entries of `prim`, as `Claim` describes them
    has_stress = False  # whether it adds to the flux of momentum and energy that boundaries leave alone
    has_source_hook = False  # whether `on_sources` in its modules does all that `add_sources` does
    packs_last_fraction = packs_primitives = True  # in the golden format; the second only in 1D
    field_names: Sequence[str] = ()  # of what a save must hold for each cell, besides the variables
    departures: Sequence[str] = ()  # where following MFC changes this case's result

    def __init__(self, case: Case) -> None:
        self.case = case
        if excluded := [f"{self.name} with {other}" for key, other in self.excludes.items() if not case.is_off(key)]:
            case.unsupported(self.switch, *excluded)
        for key, allowed in self.needs.items():
            if case.integer(key) not in allowed:
                choices = " or ".join(case.described(key, value) for value in allowed)
                case.fail(key if case.has(key) else self.switch, f"a case with {self.name} needs {key} = {choices}")

    @classmethod
    def is_used(cls, case: Case) -> bool:
        return not case.is_off(cls.switch)

    def claim(self) -> Claim:
        entries = (self.num_derived, self.num_reconstructed, self.num_scratch)
        return Claim(self.switch, tuple(self.variables), *entries, len(self.constants))

    def own(self, layout: Layout, kind: str = "variables") -> slice:
        """The model's entries of one of the kinds in `Claim`."""
        return layout.slices[self.switch, kind]

    def switches(self) -> Mapping[str, Switch]:
        """fypp variables for all kernels."""
        return {}

    def halo(self, reach: int) -> int:
        """How deep a halo the model needs, when reconstruction reads `reach` cells beyond a face."""
        return reach

    def fit_to(self, grid: Grid) -> None:
        """Reads and checks what depends on the grid. It still needs no device."""

    def patch_values(self, prefix: str) -> Sequence[float | Formula]:
        """A patch's primitive value of each of `variables`. One that is read with `Case.profile` may be a formula."""
        return ()

    def complete_start(self, prim: Reals, layout: Layout) -> None:
        """Sets initial values that follow from the others."""

    def attach(self, flow: Flow) -> None:
        """Puts the model's own arrays on the device, and forgets any earlier run of the same problem."""

    def prepare_start(self, flow: Flow, prim: Reals) -> Reals:
        """This block's initial primitive variables, changed in a way that needs the neighbouring cells."""
        return prim

    def before_step(self, flow: Flow, now: Moment) -> None:
        """`now` is the step's start, with its `dt`, until `after_step` has run."""

    def derive(self, flow: Flow) -> None:
        """In each stage, once `prim` is set inside the block."""

    @property
    def reads_halos(self) -> bool:
        """Whether `after_halos` does anything in this case. If no model's does, the transport starts before them."""
        return type(self).after_halos is not Model.after_halos

    def after_halos(self, flow: Flow) -> None:
        """In each stage, once the halo of `prim` is filled."""

    @property
    def reads_fluxes(self) -> bool:
        """Whether the case needs `after_fluxes`. If no model's does, a CPU stores no fluxes and calls `give_faces`."""
        return False

    def after_fluxes(self, flow: Flow, axis: int) -> None:
        """When `flux` holds one axis's fluxes, which have not entered `rhs` yet."""

    def give_faces(self, flow: Flow) -> None:
        """In place of `after_fluxes`, before the halos are set: fills what `attach` put in `flow.given_faces`."""

    @property
    def needs_rhs(self) -> bool:
        return type(self).add_sources is not Model.add_sources and not self.has_source_hook

    def add_sources(self, flow: Flow, stage: Stage) -> None:
        """When `rhs` holds the transport along all axes. With the fallback, this and `after_fluxes` may be repeated."""

    def after_stage(self, flow: Flow, stage: Stage) -> None:
        """When `state` has advanced, and `prim` still holds what the stage started with."""

    def after_step(self, flow: Flow, now: Moment) -> None:
        """After the last stage."""

    def undo_step(self, flow: Flow) -> None:
        """Takes back all since `before_step`, at any stage. `state` is already as it was after that hook."""

    def records(self, flow: Flow) -> dict[str, Reals]:
        """Small histories, the same on every rank, that belong in a save. All ranks call this together."""
        return {}

    def restore(self, flow: Flow, records: Mapping[str, Reals]) -> None:
        """Takes back what `records` gave, on resuming."""

    def series(self, flow: Flow) -> dict[str, Series]:
        """Histories for the user, each named as its file will be. All ranks call this together."""
        return {}

    def saved_fields(self, flow: Flow) -> dict[str, Reals]:
        """This block's part, of shape (x, y, z), of each of `field_names`."""
        return {}

    def restore_fields(self, flow: Flow, fields: Mapping[str, Reals]) -> None:
        """Takes back what `saved_fields` gave, on resuming."""

    def solid_cells(self, flow: Flow) -> Mask | None:
        """The block's cells that hold no fluid now, if the model makes any."""
        return None

    def packed_records(self, flow: Flow) -> dict[str, Reals]:
        """Lines to add to a golden when the run is over. All ranks call this together."""
        return {}

    def adjust_packed(self, prim: Reals, layout: Layout, now: Moment) -> None:
        """Changes the primitive variables to what MFC's golden format holds in their place."""
