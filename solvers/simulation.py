"""The time loop: the one list of launches that both back ends run."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from directrix.grammar.errors import DirectrixError, Position
from directrix.runtime.base import Argument, Backend
from directrix.solvers.boxes import Parts, around_halos, whole
from directrix.solvers.clock import Moment
from directrix.solvers.fallback import Fallback, find_fault
from directrix.solvers.flow import Flow
from directrix.solvers.grid import Boundary, Reals, split
from directrix.solvers.halos import Halos
from directrix.solvers.models.base import Series, Stage
from directrix.solvers.models.cell_lists import Mask
from directrix.solvers.problem import Problem
from directrix.solvers.ranks import Ranks
from directrix.solvers.rows import Rows, tile_limits
from directrix.solvers.transport import find_fluxes, find_transport
from directrix.solvers.weno_table import drop_outer_stencils, weno_table

_MOST_HALVINGS = 4
_FALLBACK = "fallback"
_LEAST_STEP_SHARE = 1e-6  # of the first step; below it an adaptive run has as good as stopped
_NO_FACE = -(2**30)


class BrokenStateError(DirectrixError):
    """The run blew up. If `last_good` is set, the simulation has been put back to that moment, and can be saved."""

    last_good: Moment | None = None


class Simulation:
    def __init__(self, problem: Problem, backend: Backend, ranks: Ranks | None = None) -> None:
        ranks = ranks or Ranks()
        block = split(problem.grid, ranks.size, ranks.rank, problem.storage.halo)
        if block is None:
            problem.case.fail("m", f"{ranks.size} ranks cannot each get {problem.storage.halo} cells on every axis")
        self.problem, self.now = problem, Moment()
        self.flow = flow = Flow(
            backend, ranks, problem.grid, block, problem.layout, problem.storage, problem.switches, problem.constants
        )
        flow.shared["tuning"] = flow.upload(problem.scheme.tuning)
        flow.shared["arc"] = flow.upload(np.ones(flow.prim.shape[1]))
        flow.shared["weno_table"] = flow.upload(self._weno_tables())
        flow.sweeps = [self._sweep(axis) for axis in range(problem.grid.num_dims)]
        self._halos = Halos(problem.case, flow)
        self.fallback_steps = 0  # in which some face fell back to first order
        self._expects_trouble = False
        self._primitives_as_of = -1  # the count of launches at which `prim` was last known to follow `state`
        for model in problem.models:
            model.attach(flow)
        self.rows = self._rows_if_faster()
        waits_for_halos = any(model.reads_halos for model in problem.models)
        self._parts = Parts([], [whole(block)]) if waits_for_halos else around_halos(block, problem.storage.halo)

    def start(self, prim: Reals | None = None) -> None:
        """Sets the state from primitive variables, by default the case's patches."""
        flow = self.flow
        prim = self.problem.patches.sample(flow.block) if prim is None else prim
        for model in self.problem.models:
            prim = model.prepare_start(flow, prim)
        flow.backend.put(flow.state, prim)
        del prim  # before the other fields take their room
        flow.launch("conversion.to_conserved")
        self.check_state()
        self._hold_boundaries({})

    def resume(
        self, state: Reals, now: Moment, records: Mapping[str, Reals], fields: Mapping[str, Reals] | None = None
    ) -> None:
        """`fields` holds this block's part of each of `field_names`."""
        self.flow.backend.put(self.flow.state, state)
        self.now = now
        for model in self.problem.models:
            model.restore(self.flow, records)
            model.restore_fields(self.flow, fields or {})
        self._primitives_as_of = -1
        self.fallback_steps, self._expects_trouble = (
            (int(records[_FALLBACK][0]), bool(records[_FALLBACK][1])) if _FALLBACK in records else (0, False)
        )
        self._hold_boundaries(records)

    @property
    def field_names(self) -> list[str]:
        return [name for model in self.problem.models for name in model.field_names]

    def saved_fields(self) -> dict[str, Reals]:
        """What a save must hold for each of this block's cells, besides the variables."""
        return {name: values for model in self.problem.models for name, values in model.saved_fields(self.flow).items()}

    def solid_cells(self) -> Mask | None:
        """This block's cells that lie inside a body; None in a case without bodies."""
        masks = [mask for model in self.problem.models if (mask := model.solid_cells(self.flow)) is not None]
        return np.logical_or.reduce(masks) if masks else None

    def series(self) -> dict[str, Series]:
        """The models' histories since time 0, by file name without suffix. All ranks call this together."""
        return {name: table for model in self.problem.models for name, table in model.series(self.flow).items()}

    def courant_number(self) -> float:
        """Of the last step's length in the present state, on the worst axis. All ranks call this together."""
        return self.now.dt / self._shortest_crossing()

    def records(self) -> dict[str, Reals]:
        records = {name: values for model in self.problem.models for name, values in model.records(self.flow).items()}
        if self.fallback_steps:
            records[_FALLBACK] = np.array([self.fallback_steps, self._expects_trouble], np.float64)
        return records | self._halos.held

    def saves(self, on_step: Callable[[Moment], object] = lambda now: None) -> Iterator[Moment]:
        """Runs to the end, pausing whenever a save is due, the start included."""
        clock = self.problem.clock
        if self.now.step == 0:
            yield self.now
        while not clock.is_over(self.now):
            self.step()
            on_step(self.now)
            if clock.is_save_due(self.now):
                yield self.now

    def step(self) -> None:
        """A step that ruins a cell is undone, and taken again with the fallback; an adaptive one may then be halved."""
        now, clock = self.now, self.problem.clock
        last_dt, now.dt = now.dt, self._next_dt()
        is_last = now.time < clock.end_time <= now.time + now.dt
        if is_last:
            now.dt = clock.end_time - now.time
        if self._expects_trouble or self._attempt(None):
            halvings = 0
            while fault := self._attempt_with_fallback():
                if not clock.adapts or halvings == _MOST_HALVINGS:
                    advice, now.dt = self._advice(), last_dt
                    raise self._stopped(f"in step {now.step + 1} (from time {now.time:g}) {fault}", advice)
                halvings, is_last, now.dt = halvings + 1, False, now.dt / 2
        now.time = clock.end_time if is_last else now.time + now.dt
        now.step += 1

    def check_state(self) -> None:
        if fault := self._find_fault():
            message = f"by step {self.now.step} (time {self.now.time:g}) {fault}"
            raise BrokenStateError(message, Position(str(self.problem.case.path)))

    @cached_property
    def _fallback(self) -> Fallback:
        return Fallback(self.problem, self.flow)

    def _attempt_with_fallback(self) -> str | None:
        fallback = self._fallback
        fallback.faces_redone = 0.0
        fault = self._attempt(fallback)
        self._expects_trouble = any(self.flow.ranks.all_gather(fallback.faces_redone))
        self.fallback_steps += self._expects_trouble and not fault
        return fault

    def _attempt(self, fallback: Fallback | None) -> str | None:
        """Takes the step, or else leaves everything as it was and says what went wrong."""
        flow, now, models = self.flow, self.now, self.problem.models
        # First order would also smother the growth that too long a step causes, and hide a meaningless result.
        may_mark = fallback is not None and self.courant_number() <= 1 + 1e-9
        for model in models:
            model.before_step(flow, now)
        share = 0.0
        for own, earlier in self.problem.clock.stages:
            stage = Stage(now, own, earlier, now.time + share * now.dt)
            share = own * (share + 1) / (own + earlier)
            if not self._advance(stage, fallback, may_mark) and (fault := self._find_fault()):
                break
            for model in models:
                model.after_stage(flow, stage)
        else:
            for model in models:
                model.after_step(flow, now)
            fault = self._find_fault()
        if fault:
            flow.copy(flow.start, flow.state, flow.layout.num_vars)
            for model in models:
                model.undo_step(flow)
        return fault

    def _advance(self, stage: Stage, fallback: Fallback | None, may_mark: bool) -> bool:
        """Takes the stage. Returns False if the fallback could not keep every cell sound."""
        flow, models, (inner, outer), is_sound = self.flow, self.problem.models, self._parts, True
        self._update_primitives()
        for model in models:
            model.derive(flow)
        if fallback:
            self._fill_halos()
            is_sound = fallback.settle(stage, partial(self._find_rates, stage, fallback), may_mark)
        elif self.rows:
            for model in models:
                model.give_faces(flow)
            self._fill_halos([partial(self.rows.run, stage, box) for box in inner])
            self.rows.run(stage, *outer)
            if not self.rows.stores_rates:
                return True
            self._add_sources(stage)
        else:
            self._fill_halos([partial(find_fluxes, flow, 0, box) for box in inner])
            find_transport(flow, models, outer)
            self._add_sources(stage)
        flow.launch("runge_kutta.advance_stage", own=stage.own, earlier=stage.earlier, dt=stage.now.dt)
        return is_sound

    def _rows_if_faster(self) -> Rows | None:
        flow, models = self.flow, self.problem.models
        limits = tile_limits(self.problem.num_face_values)
        if not flow.works_in_rows or limits is None or any(model.reads_fluxes for model in models):
            return None
        return Rows(flow, limits, any(model.needs_rhs for model in models))

    def _advice(self) -> str:
        courant = self.courant_number()
        setting = "dt" if self.problem.clock.courant is None else "cfl_target"
        if courant * self.flow.grid.num_dims > 1:
            return f"The Courant number was {courant:.3g} on the worst axis: lower {setting}."
        return (
            f"First-order fluxes did not prevent it, at a Courant number of {courant:.3g}. Look for a source, a body "
            "or a boundary at that place. With mixture_err = T a run goes on where the pressure is too low."
        )

    def _stopped(self, message: str, advice: str = "") -> BrokenStateError:
        error = BrokenStateError(message, Position(str(self.problem.case.path)), advice)
        error.last_good = replace(self.now)
        return error

    def _find_fault(self) -> str | None:
        fault = find_fault(self.flow)
        self._primitives_as_of = self.flow.launches
        return fault

    def _update_primitives(self) -> None:
        """The check that ends a step leaves them ready for the next one, unless a kernel has run since."""
        if self._primitives_as_of != self.flow.launches:
            self.flow.update_primitives()

    def _hold_boundaries(self, records: Mapping[str, Reals]) -> None:
        if self._halos.held_sides:
            self.flow.update_primitives()
            for model in self.problem.models:
                model.derive(self.flow)
            self._halos.hold(records)

    def _fill_halos(self, meanwhile: Sequence[Callable[[], None]] = ()) -> None:
        self._halos.fill(meanwhile)
        for model in self.problem.models:
            model.after_halos(self.flow)

    def _find_rates(self, stage: Stage, fallback: Fallback) -> None:
        find_transport(self.flow, self.problem.models, [whole(self.flow.block)], fallback)
        self._add_sources(stage)

    def _add_sources(self, stage: Stage) -> None:
        for model in self.problem.models:
            model.add_sources(self.flow, stage)

    def _shortest_crossing(self) -> float:
        flow = self.flow
        self._update_primitives()
        shortest = flow.launch("time_step.shortest_crossing", shortest=np.finfo(float).max.item())["shortest"]
        self._primitives_as_of = flow.launches
        return float(np.min(flow.ranks.all_gather(shortest)))

    def _next_dt(self) -> float:
        now, clock = self.now, self.problem.clock
        if clock.courant is None:
            return clock.fixed_dt
        if now.first_dt and not clock.adapts:
            return now.first_dt
        dt = clock.courant * self._shortest_crossing()
        now.first_dt = now.first_dt or dt
        if not dt > _LEAST_STEP_SHARE * now.first_dt:
            message = f"by step {now.step} the time step has collapsed from {now.first_dt:g} to {dt:g}"
            raise self._stopped(message)
        return dt

    def _sweep(self, axis: int) -> dict[str, Argument]:
        grid_axis, first = self.problem.grid.axes[axis], self.flow.block.first[axis]
        opens_low, opens_high = (kind == Boundary.OPEN for kind in grid_axis.boundaries)
        return {
            "axis": axis + 1,
            "open_low": -first if opens_low else _NO_FACE,
            "open_high": len(grid_axis.centres) - first if opens_high else _NO_FACE,
        }

    def _weno_tables(self) -> Reals:
        """(face, coefficient, side of each axis), as long as the longest axis."""
        if not self.problem.tabulates_weno:
            return np.zeros((1, 1, 1))
        tables = [self.flow.with_halo(axis, self._weno_table(axis)) for axis in range(self.flow.grid.num_dims)]
        longest = max(map(len, tables))
        return np.concatenate([np.pad(table, [(0, longest - len(table)), (0, 0), (0, 0)]) for table in tables], axis=2)

    def _weno_table(self, axis: int) -> Reals:
        problem = self.problem
        grid_axis, halo, reach = problem.grid.axes[axis], problem.storage.halo, problem.scheme.reach
        # MFC's WENO5 overlooks the first cell when it tests an axis for equal cells.
        looks_even = grid_axis.starts_halved and not grid_axis.stretched and reach == 3
        table = weno_table(grid_axis.padded_widths(halo), reach, looks_even)
        if problem.drops_stencils:
            opens_low, opens_high = (kind == Boundary.OPEN for kind in grid_axis.boundaries)
            last = halo + len(grid_axis.centres) - 1
            drop_outer_stencils(table, reach, halo if opens_low else None, last if opens_high else None)
        return table
