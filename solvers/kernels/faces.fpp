#:include 'macros.fpp'
#:include 'physics.fpp'

!> The place of each value at a face, as `layout.py` hands it over.
module faces
    use switches
    implicit none

    ! `prim` goes on after the variables with values that models derive. A face has the first of them as `extra`: those
    ! up to `num_filled` as its two cells hold them, and those up to `num_sided` reconstructed.
    integer, parameter :: num_filled = ${getvar('NUM_FILLED', 8)}$, num_sided = ${getvar('NUM_SIDED', 8)}$
    integer, parameter :: num_extra = max(num_sided - num_vars, 1)

    ! `flux` goes on after the variables with what the fractions' source needs: the velocity across the face, or else
    ! each fraction there. Then come the flux of momentum and energy by stress, and the hoop pressure, if there are any.
    logical, parameter :: has_face_velocity = ${flag('HAS_FACE_VELOCITY')}$
    integer, parameter :: first_face_term = num_carried + 1
    integer, parameter :: first_stress = ${getvar('FIRST_STRESS', 11)}$, last_stress = ${getvar('LAST_STRESS', 10)}$
    integer, parameter :: num_fluxes = ${getvar('NUM_FLUXES', 10)}$

    ! Entries of `face`, which a Riemann solver leaves for the models: the velocity, the left side's share in what
    ! crosses, and the pressure that pushes a ring of fluid outwards.
    integer, parameter :: left_share = num_vels + 1, hoop_pressure = num_vels + 2, num_face = num_vels + 2

    ! Entries of `contact`, for HLLC's upwind side: the speeds of its outer wave and of the contact, what the wave adds
    ! to the speed at which this side's contents cross, and the low-Mach correction to the pressure.
    integer, parameter :: outer_speed = 1, star_speed = 2, drift_speed = 3, pressure_correction = 4, num_contact = 4

contains

    !> Whether a boundary that sets the flux through a face sets this entry. Those of the models and of stress stay.
    pure function is_set_by_boundary(v)
        $:GPU_ROUTINE(parallelism='[seq]')
        integer, intent(in) :: v
        logical :: is_set_by_boundary

        is_set_by_boundary = v <= last_fraction .or. (v >= first_face_term .and. v < first_stress)
    end function is_set_by_boundary
end module faces
