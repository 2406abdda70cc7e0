#! The interface between the core and the physical models. A model's module takes part by defining any of the
#! subroutines below. The driver sets each upper-case name to the modules that define it, in the registry's order, and
#! the core calls them through `each`. A model that is off therefore costs nothing, not even its compilation.
#!
#! `w` holds primitive variables and `q` conserved ones. `gas` is what follows from `w`, and `constants` is the case's
#! table. A hook changes the arguments after the bar.
#!
#! The state at a point:
#!   on_shares      (w | shares, filled)                       each fluid's weight in the gas law; the volume not void
#!   on_energy      (w, constants | gas)                       total energy, as a face carries it
#!   on_sound       (w, constants, gas | stiffness, inertia)   their ratio is the squared speed of sound
#!   on_primitive   (q, constants, gas | w, internal)          own variables; takes own energy out of `internal`
#!   on_carried     (w, constants, gas | q)                    own conserved variables
#!   on_conserved   (w, constants, gas | q)                    what a cell holds otherwise than a face carries it
#!   on_energy_rate (rate, w, constants, gas | internal)       the rate of internal energy, from those of `w`
#!   on_pressure    (w, extra, constants, gas | p)             the pressure in HLLC's flux
#!   on_flux        (w, normal, constants | f)                 the exact flux
#!   on_wave_speed  (w, normal, constants, gas | c)            the fastest wave, relative to the fluid
#!   on_time_step   (w, constants, gas, width | time)          further limits on the step in a cell of that width
#!
#! The face after cell (i, j, k):
#!   on_entry       (axis | v)                                                        the entry of `prim` to reconstruct
#!   on_sides       (prim, dx, dy, dz, constants, i, j, k, axis | left, right)        the reconstructed states
#!   on_outer_waves (constants | s_l, s_r)                                            the bounds of HLL's fan
#!   on_contact     (w, constants, gas, normal, contact | face, f)                    HLLC's flux, from the upwind side
#!   on_viscosity   (prim, constants, i, j, k, axis, gradient, hoop | shear)          both sides' viscosity
#!   on_face        (prim, dx, dy, dz, radius, constants, i, j, k, axis, left, right, extra_l, extra_r | face, f)
#!
#! Cell (i, j, k) in the sweep along one axis, whose part of the velocity's divergence is `expansion`:
#!   on_rates       (prim, dx, dy, dz, radius, constants, i, j, k, axis, expansion | gain)
#!
#! A cell whose `rate` holds the transport along all axes. Here `w` and `rate` have all `num_vars` entries:
#!   on_sources     (w, constants | rate)                      what the model's `add_sources` adds, if it needs no more

#:def use_each(hook)
#:for module in getvar(hook, '').split()
use ${module}$, only: ${module}$_${hook.lower()}$ => ${hook.lower()}$
#:endfor
#:enddef

#:def each(hook, arguments)
#:for module in getvar(hook, '').split()
call ${module}$_${hook.lower()}$(${arguments}$)
#:endfor
#:enddef

#:def flag(name)
${'.true.' if getvar(name, False) else '.false.'}$
#:enddef
