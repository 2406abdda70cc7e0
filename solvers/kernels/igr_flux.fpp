#:include 'macros.fpp'
#:include 'physics.fpp'

!> The flux of information geometric regularisation (Cao and Schaefer 2023): Lax-Friedrichs between linear upwind
!> reconstructions of the conserved variables, with no limiter. The entropic pressure keeps shocks smooth instead.
module igr_flux
    use switches
    use faces
    use conversion, only: conserved_of, physical_flux, primitive_of
    use directions, only: along, normal_velocity, speed_squared, unit_normal
    use gas_law, only: mix, sound_speed
    use geometry, only: width_at
    use viscosity, only: fluid_bulk, fluid_shear, mixed_viscosity, traction_of
    implicit none

    integer, parameter :: reach = ${getvar('REACH', 3)}$
    logical, parameter :: first_order = ${flag('FIRST_ORDER')}$, limits_pressure = ${flag('IGR_PRESSURE_LIMIT')}$
    logical, parameter :: viscous = ${flag('VISCOUS_CONSTANTS')}$
    integer, parameter :: entropic = ${getvar('IGR_SCRATCH', 7)}$ + 1  ! the entry of `prim`

    ! An edge has what `cell_values` gives, as one group.
    integer, parameter :: sigma_slot = num_carried + 1
    integer, parameter :: num_edge_values = sigma_slot + merge(num_vels*num_dims, 0, viscous), group_size = num_edge_values

contains

    !> The weight of the cell s places downwind of a cell in that cell's value on its downwind face, at order 3 or 5.
    pure function upwind_weight(s) result(weight)
        $:GPU_ROUTINE(parallelism='[seq]')
        integer, intent(in) :: s
        real(wp) :: weight

        select case (s)
        case (-2)
            weight = 2.0_wp/60.0_wp
        case (-1)
            weight = merge(-13.0_wp/60.0_wp, -1.0_wp/6.0_wp, reach == 3)
        case (0)
            weight = merge(47.0_wp/60.0_wp, 5.0_wp/6.0_wp, reach == 3)
        case (1)
            weight = merge(27.0_wp/60.0_wp, 2.0_wp/6.0_wp, reach == 3)
        case default
            weight = -3.0_wp/60.0_wp
        end select
    end function upwind_weight

    !> The conserved variables and the entropic pressure of a cell, and the central differences of its velocity.
    pure subroutine cell_values(prim, constants, i, j, k, values)
        $:GPU_ROUTINE(parallelism='[seq]')
        real(wp), intent(in), contiguous :: prim(i0:, j0:, k0:, :), constants(:, :)
        integer, intent(in) :: i, j, k
        real(wp), intent(out) :: values(num_edge_values)
        real(wp) :: w(num_carried)
        integer :: c, d

        do c = 1, num_carried
            w(c) = prim(i, j, k, c)
        end do
        call conserved_of(w, constants, values(:num_carried))
        values(sigma_slot) = prim(i, j, k, entropic)
        do d = 1, merge(num_dims, 0, viscous)
            do c = 1, num_vels
                values(sigma_slot + c + (d - 1)*num_vels) = &
                    prim(i + along(d, 1), j + along(d, 2), k + along(d, 3), num_fluids + c) &
                    - prim(i - along(d, 1), j - along(d, 2), k - along(d, 3), num_fluids + c)
            end do
        end do
    end subroutine cell_values

    !> At the edge of a cell that lies `towards` the axis's end (1) or its start (-1).
    pure subroutine one_edge(prim, constants, i, j, k, axis, towards, values)
        $:GPU_ROUTINE(parallelism='[seq]')
        real(wp), intent(in), contiguous :: prim(i0:, j0:, k0:, :), constants(:, :)
        integer, intent(in) :: i, j, k, axis, towards
        real(wp), intent(out) :: values(num_edge_values)
        real(wp) :: of_cell(num_edge_values)
        integer :: s

        call cell_values(prim, constants, i, j, k, values)
        if (.not. first_order) then
            values = upwind_weight(0)*values
            do s = 1 - reach, reach - 1
                if (s == 0) cycle
                call cell_values(prim, constants, i + s*along(axis, 1), j + s*along(axis, 2), k + s*along(axis, 3), of_cell)
                values = values + upwind_weight(s*towards)*of_cell
            end do
        end if
        values(last_fraction) = 1.0_wp - sum(values(first_fraction:last_fraction - 1))
    end subroutine one_edge

    pure subroutine edge_values(prim, constants, weno_table, tuning, i, j, k, axis, ahead, base, count, high, low)
        $:GPU_ROUTINE(parallelism='[seq]')
        real(wp), intent(in), contiguous :: prim(i0:, j0:, k0:, :), constants(:, :), weno_table(i0:, :, :), tuning(:)
        integer, intent(in) :: i, j, k, axis, ahead, base, count
        real(wp), intent(out) :: high(num_edge_values), low(num_edge_values)

        call one_edge(prim, constants, i, j, k, axis, 1, high)
        call one_edge(prim, constants, i + ahead*along(axis, 1), j + ahead*along(axis, 2), k + ahead*along(axis, 3), axis, -1, low)
    end subroutine edge_values

    !> Adds half of one side's flux, and raises `fastest` and `loudest` to its speed and its speed of sound.
    pure subroutine add_side(edge, per_span, normal, constants, f, fastest, loudest)
        $:GPU_ROUTINE(parallelism='[seq]')
        real(wp), intent(in) :: edge(num_edge_values), per_span(num_dims), normal(num_vels)
        real(wp), intent(in), contiguous :: constants(:, :)
        real(wp), intent(inout) :: f(num_fluxes), fastest, loudest
        real(wp) :: q(num_carried), w(num_carried), own(num_carried), gas(num_gas), c
        real(wp) :: gradient(num_vels, num_vels), traction(num_vels), bulk, hoop_stress
        integer :: d, v

        q = edge(:num_carried)
        call primitive_of(q, constants, w)
        if (limits_pressure) w(pressure) = max(w(pressure), 0.0_wp)
        call mix(w, constants, gas)
        c = sound_speed(w, constants, gas)
        fastest = max(fastest, speed_squared(w))
        loudest = max(loudest, c)
        w(pressure) = w(pressure) + edge(sigma_slot)
        call physical_flux(w, q, normal, constants, own)
        if (viscous) then
            do d = 1, merge(num_dims, 0, viscous)
                do v = 1, num_vels
                    gradient(v, d) = per_span(d)*edge(sigma_slot + v + (d - 1)*num_vels)
                end do
            end do
            bulk = merge(0.0_wp, mixed_viscosity(w, constants, fluid_bulk), mfc_compatible)
            call traction_of(gradient, 0.0_wp, mixed_viscosity(w, constants, fluid_shear), bulk, normal, traction, hoop_stress)
            own(first_vel:last_vel) = own(first_vel:last_vel) - traction
            own(energy) = own(energy) - dot_product(traction, w(first_vel:last_vel))
        end if
        own(energy) = own(energy) + 0.0_wp*c  ! `max` may drop a NaN, and the flux must show it
        f(:num_carried) = f(:num_carried) + 0.5_wp*own
        f(first_face_term) = f(first_face_term) + 0.5_wp*normal_velocity(w, normal)
    end subroutine add_side

    pure subroutine flux_between(prim, dx, dy, dz, radius, constants, i, j, k, axis, open_low, open_high, edge_l, edge_r, f)
        $:GPU_ROUTINE(parallelism='[seq]')
        real(wp), intent(in), contiguous :: prim(i0:, j0:, k0:, :), dx(i0:), dy(j0:), dz(k0:), radius(j0:), constants(:, :)
        integer, intent(in) :: i, j, k, axis, open_low, open_high
        real(wp), intent(in) :: edge_l(num_edge_values), edge_r(num_edge_values)
        real(wp), intent(out) :: f(num_fluxes)
        real(wp) :: normal(num_vels), per_span(num_dims), fastest, loudest
        integer :: d

        do d = 1, num_dims
            per_span(d) = 0.5_wp/width_at(dx, dy, dz, i, j, k, d, 0)
        end do
        call unit_normal(axis, normal)
        f = 0.0_wp
        fastest = 0.0_wp
        loudest = 0.0_wp
        call add_side(edge_l, per_span, normal, constants, f, fastest, loudest)
        call add_side(edge_r, per_span, normal, constants, f, fastest, loudest)
        f(:num_carried) = f(:num_carried) - 0.5_wp*(sqrt(fastest) + loudest)*(edge_r(:num_carried) - edge_l(:num_carried))
    end subroutine flux_between
end module igr_flux
