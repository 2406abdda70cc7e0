#:include 'macros.fpp'
#:include 'physics.fpp'

!> Characteristic boundaries (Thompson 1987, 1990). The edge cell changes by the waves that cross it: those that leave
!> are measured with one-sided differences, and the kind of boundary sets those that enter.
!> Within this module `normal` points into the domain, and slopes are taken along it.
module characteristics
    use switches
    use faces
    use conversion, only: carried_by, physical_flux
    use directions, only: along, normal_velocity, speed_squared, unit_normal
    use gas_law
    use stiffened_gas, only: bulk_modulus
    $:use_each('ON_ENERGY_RATE')
    $:use_each('ON_PRESSURE')
    implicit none

    integer, parameter :: slip_wall = -5, buffer = -6, subsonic_inflow = -7, subsonic_outflow = -8
    integer, parameter :: force_free = -9, constant_pressure = -10, supersonic_inflow = -11, supersonic_outflow = -12

    ! The slope reads `slope_cells`. The `inner_faces` next to the edge, whose reconstruction would reach outside, take
    ! their flux from the `flux_cells` inside.
    integer, parameter :: reach = ${getvar('REACH', 3)}$
    integer, parameter :: slope_cells = min(max(2, 2*reach - 1), 5)
    integer, parameter :: inner_faces = merge(reach - 1, 0, reach < 4), flux_cells = max(2*inner_faces, 2)

contains

    pure subroutine load_cell(prim, i, j, k, w)
        $:GPU_ROUTINE(parallelism='[seq]')
        real(wp), intent(in), contiguous :: prim(i0:, j0:, k0:, :)
        integer, intent(in) :: i, j, k
        real(wp), intent(out) :: w(num_carried)
        integer :: v

        do v = 1, num_carried
            w(v) = prim(i, j, k, v)
        end do
    end subroutine load_cell

    !> Splits a change of the primitive variables into the sound that runs out, the sound that runs in, and what
    !> drifts with the flow: entropy, shear and composition.
    pure subroutine split_into_waves(change, w, gas, normal, outgoing, incoming, drifting)
        $:GPU_ROUTINE(parallelism='[seq]')
        real(wp), intent(in) :: change(num_carried), w(num_carried), gas(num_gas), normal(num_vels)
        real(wp), intent(out) :: outgoing, incoming, drifting(num_carried)
        real(wp) :: push
        integer :: v

        push = normal_velocity(change, normal)
        outgoing = change(pressure) - gas(density)*gas(sound)*push
        incoming = change(pressure) + gas(density)*gas(sound)*push
        drifting = change
        do v = 1, num_fluids
            drifting(v) = change(v) - w(v)/gas(density)*change(pressure)/gas(sound)**2
        end do
        do v = 1, num_vels
            drifting(num_fluids + v) = change(num_fluids + v) - normal(v)*push
        end do
        drifting(pressure) = 0.0_wp
    end subroutine split_into_waves

    !> The inverse of `split_into_waves`.
    pure subroutine join_waves(outgoing, incoming, drifting, w, gas, normal, change)
        $:GPU_ROUTINE(parallelism='[seq]')
        real(wp), intent(in) :: outgoing, incoming, drifting(num_carried), w(num_carried), gas(num_gas), normal(num_vels)
        real(wp), intent(out) :: change(num_carried)
        integer :: v

        change = drifting
        change(pressure) = 0.5_wp*(incoming + outgoing)
        do v = 1, num_fluids
            change(v) = drifting(v) + w(v)/gas(density)*change(pressure)/gas(sound)**2
        end do
        do v = 1, num_vels
            change(num_fluids + v) = drifting(num_fluids + v) + normal(v)*(incoming - outgoing)/(2.0_wp*gas(density)*gas(sound))
        end do
    end subroutine join_waves

    !> The rate at which each wave changes the edge cell, under one kind of boundary.
    pure subroutine wave_rates(boundary, slope, w, gas, normal, outgoing, incoming, drifting)
        $:GPU_ROUTINE(parallelism='[seq]')
        integer, intent(in) :: boundary
        real(wp), intent(in) :: slope(num_carried), w(num_carried), gas(num_gas), normal(num_vels)
        real(wp), intent(out) :: outgoing, incoming, drifting(num_carried)
        real(wp) :: u, speed_out, speed_in, drift

        u = normal_velocity(w, normal)
        speed_out = u - gas(sound)
        speed_in = u + gas(sound)
        drift = u
        if (boundary == buffer) then
            speed_out = min(speed_out, 0.0_wp)
            speed_in = min(speed_in, 0.0_wp)
            drift = min(drift, 0.0_wp)
        end if
        if (boundary == supersonic_inflow) speed_out = 0.0_wp
        if (boundary /= buffer .and. boundary /= supersonic_outflow) speed_in = 0.0_wp
        if (boundary == slip_wall .or. boundary == subsonic_inflow .or. boundary == supersonic_inflow) drift = 0.0_wp

        call split_into_waves(slope, w, gas, normal, outgoing, incoming, drifting)
        outgoing = -speed_out*outgoing
        incoming = -speed_in*incoming
        drifting = -drift*drifting

        if (boundary == slip_wall) incoming = outgoing
        if (boundary == constant_pressure) incoming = -outgoing
        if (boundary == force_free) incoming = outgoing - 2.0_wp*gas(density)*gas(sound)*u*normal_velocity(slope, normal)
    end subroutine wave_rates

    !> Makes the waves that enter pull the edge cell towards the state `far`, a distance `gap` away
    !> (Pirozzoli and Colonius 2013). An outflow pulls on velocity only if `holds_velocity`.
    pure subroutine relax_waves(boundary, far, gap, holds_velocity, w, gas, normal, incoming, drifting)
        $:GPU_ROUTINE(parallelism='[seq]')
        integer, intent(in) :: boundary
        real(wp), intent(in), contiguous :: far(:)
        real(wp), intent(in) :: gap, w(num_carried), gas(num_gas), normal(num_vels)
        logical, intent(in) :: holds_velocity
        real(wp), intent(inout) :: incoming, drifting(num_carried)
        real(wp) :: slope(num_carried), far_outgoing, far_incoming, far_drifting(num_carried), u
        integer :: v

        slope = 0.0_wp
        do v = 1, last_fraction
            slope(v) = (w(v) - far(v))/gap
        end do
        call split_into_waves(slope, w, gas, normal, far_outgoing, far_incoming, far_drifting)
        u = normal_velocity(w, normal)
        if (boundary == subsonic_inflow) then
            if (mfc_compatible) then
                do v = 1, num_fluids
                    far_drifting(v) = slope(v) - slope(pressure)/gas(sound)**2
                end do
            end if
            incoming = -(gas(sound) + u)*far_incoming
            drifting = -u*far_drifting
        else
            incoming = -(gas(sound) - u)*merge(far_incoming, slope(pressure), holds_velocity)
        end if
    end subroutine relax_waves

    !> The chain rule, from rates of the primitive variables to rates of the conserved ones.
    pure subroutine conserved_rates(rate, w, gas, constants, gain)
        $:GPU_ROUTINE(parallelism='[seq]')
        real(wp), intent(in) :: rate(num_carried), w(num_carried), gas(num_gas)
        real(wp), intent(in), contiguous :: constants(:, :)
        real(wp), intent(out) :: gain(num_carried)
        real(wp) :: mass, internal, kinetic
        integer :: v

        gain = rate
        mass = 0.0_wp
        internal = gas(mixed_gamma)*rate(pressure)
        do v = 1, num_fluids
            mass = mass + rate(v)
            internal = internal + rate(v)*constants(fluid_qv, v)
            internal = internal + rate(energy + v)*(w(pressure)*constants(fluid_gamma, v) + constants(fluid_pi_inf, v))
        end do
        $:each('ON_ENERGY_RATE', 'rate, w, constants, gas, internal')
        kinetic = 0.5_wp*mass*speed_squared(w)
        do v = first_vel, last_vel
            gain(v) = mass*w(v) + gas(density)*rate(v)
            kinetic = kinetic + gas(density)*w(v)*rate(v)
        end do
        gain(energy) = internal + kinetic
    end subroutine conserved_rates

    !> A cell's own flux along the axis, in the form that the Riemann solver gives to the fractions.
    pure subroutine cell_flux(prim, constants, i, j, k, axis, f)
        $:GPU_ROUTINE(parallelism='[seq]')
        real(wp), intent(in), contiguous :: prim(i0:, j0:, k0:, :), constants(:, :)
        integer, intent(in) :: i, j, k, axis
        real(wp), intent(out) :: f(first_stress - 1)
        real(wp) :: w(num_carried), q(num_carried), exact(num_carried), gas(num_gas), forward(num_vels), extra(num_extra), p
        integer :: v

        call unit_normal(axis, forward)
        call load_cell(prim, i, j, k, w)
        call limit_fractions(w)
        call gas_state(w, constants, gas)
        call carried_by(w, constants, gas, q)
        if (.not. mfc_compatible) then
            extra = 0.0_wp
            do v = 1, num_filled - num_vars
                extra(v) = prim(i, j, k, num_vars + v)
            end do
            p = w(pressure)
            $:each('ON_PRESSURE', 'w, extra, constants, gas, p')
            w(pressure) = p
        end if
        call physical_flux(w, q, forward, constants, exact)
        do v = 1, num_carried
            f(v) = exact(v)
        end do
        if (has_face_velocity) then
            f(first_face_term) = normal_velocity(w, forward)
        else
            do v = first_fraction, last_fraction
                f(v) = 0.0_wp
                f(first_face_term + v - first_fraction) = w(v)
            end do
        end if
    end subroutine cell_flux

    !> The edge cell is (i, j, k). `flux_weights(m, face)` goes with the jump from the m-th cell to the next.
    pure subroutine interpolate_inner_faces(flux, prim, constants, flux_weights, i, j, k, axis, inward, shift)
        $:GPU_ROUTINE(parallelism='[seq]')
        real(wp), intent(inout), contiguous :: flux(0:, face_j0:, face_k0:, :)
        real(wp), intent(in), contiguous :: prim(i0:, j0:, k0:, :), constants(:, :), flux_weights(:, :)
        integer, intent(in) :: i, j, k, axis, inward, shift
        real(wp) :: f(first_stress - 1), of_cells(first_stress - 1, flux_cells), rise
        integer :: face, m, s, v

        do m = 1, flux_cells
            s = (m - 1)*inward
            call cell_flux(prim, constants, i + s*along(axis, 1), j + s*along(axis, 2), k + s*along(axis, 3), axis, f)
            do v = 1, first_stress - 1
                of_cells(v, m) = f(v)
            end do
        end do
        do face = 1, inner_faces
            s = face*inward - max(inward, 0) - shift
            do v = 1, first_stress - 1
                if (is_set_by_boundary(v)) then
                    rise = 0.0_wp
                    do m = 1, flux_cells - 1
                        rise = rise + flux_weights(m, face)*(of_cells(v, m + 1) - of_cells(v, m))
                    end do
                    flux(i + s*along(axis, 1), j + s*along(axis, 2), k + s*along(axis, 3), v) = of_cells(v, face) + rise
                end if
            end do
        end do
    end subroutine interpolate_inner_faces

    !> `slope_weights(m)` goes with the jump from the m-th cell to the next.
    pure subroutine inward_slope(prim, slope_weights, i, j, k, axis, inward, slope)
        $:GPU_ROUTINE(parallelism='[seq]')
        real(wp), intent(in), contiguous :: prim(i0:, j0:, k0:, :), slope_weights(:)
        integer, intent(in) :: i, j, k, axis, inward
        real(wp), intent(out) :: slope(num_carried)
        real(wp) :: outer(num_carried), inner(num_carried)
        integer :: m

        slope = 0.0_wp
        call load_cell(prim, i, j, k, outer)
        do m = 1, slope_cells - 1
            call load_cell(prim, i + m*inward*along(axis, 1), j + m*inward*along(axis, 2), k + m*inward*along(axis, 3), inner)
            slope = slope + slope_weights(m)*(inner - outer)
            outer = inner
        end do
    end subroutine inward_slope

    !> How fast the waves along the axis change the conserved variables of the edge cell. A `gap` of 0 relaxes nothing.
    pure subroutine edge_rates(prim, constants, slope_weights, far, gap, holds_velocity, boundary, i, j, k, axis, inward, gain)
        $:GPU_ROUTINE(parallelism='[seq]')
        real(wp), intent(in), contiguous :: prim(i0:, j0:, k0:, :), constants(:, :), slope_weights(:), far(:)
        real(wp), intent(in) :: gap
        logical, intent(in) :: holds_velocity
        integer, intent(in) :: boundary, i, j, k, axis, inward
        real(wp), intent(out) :: gain(num_carried)
        real(wp) :: w(num_carried), slope(num_carried), drifting(num_carried), rate(num_carried)
        real(wp) :: gas(num_gas), normal(num_vels), outgoing, incoming

        call unit_normal(axis, normal)
        normal = real(inward, wp)*normal
        call load_cell(prim, i, j, k, w)
        call limit_fractions(w)
        call gas_state(w, constants, gas)
        if (mfc_compatible .and. .not. model_sets_sound) then
            gas(sound) = guarded_root((bulk_modulus(w(pressure), gas(mixed_gamma), gas(mixed_pi_inf)) &
                                       - gas(mixed_qv)/gas(mixed_gamma))/gas(density))
        end if
        call inward_slope(prim, slope_weights, i, j, k, axis, inward, slope)
        call wave_rates(boundary, slope, w, gas, normal, outgoing, incoming, drifting)
        if (gap > 0.0_wp) call relax_waves(boundary, far, gap, holds_velocity, w, gas, normal, incoming, drifting)
        call join_waves(outgoing, incoming, drifting, w, gas, normal, rate)
        call conserved_rates(rate, w, gas, constants, gain)
    end subroutine edge_rates

    !> Gives the boundary face the flux that changes the edge cell, of `width`, at the rates `gain`.
    pure subroutine set_outer_face(flux, gain, width, i, j, k, axis, inward, shift)
        $:GPU_ROUTINE(parallelism='[seq]')
        real(wp), intent(inout), contiguous :: flux(0:, face_j0:, face_k0:, :)
        real(wp), intent(in) :: gain(num_carried), width
        integer, intent(in) :: i, j, k, axis, inward, shift
        real(wp) :: f
        integer :: inner, outer, v

        inner = min(inward, 0) - shift
        outer = inner - inward
        do v = 1, first_stress - 1
            if (is_set_by_boundary(v)) then
                f = flux(i + inner*along(axis, 1), j + inner*along(axis, 2), k + inner*along(axis, 3), v)
                if (v <= last_fraction) f = f + real(inward, wp)*width*gain(min(v, last_fraction))
                flux(i + outer*along(axis, 1), j + outer*along(axis, 2), k + outer*along(axis, 3), v) = f
            end if
        end do
    end subroutine set_outer_face

    !> The cell at place `edge` on the axis, and at (p, q) on the other two.
    pure subroutine edge_cell(axis, edge, p, q, i, j, k)
        $:GPU_ROUTINE(parallelism='[seq]')
        integer, intent(in) :: axis, edge, p, q
        integer, intent(out) :: i, j, k

        i = merge(edge, p, axis == 1)
        j = merge(edge, merge(p, q, axis == 1), axis == 2)
        k = merge(edge, q, axis == 3)
    end subroutine edge_cell

    !> One side of the block. Its edge cells are at place `edge` on the axis, and the next ones at edge + inward.
    !> `flux` may hold only the faces near the sides, with this side's `shift` places earlier than in the whole field.
    subroutine close_side(flux, prim, constants, slope_weights, flux_weights, far, gap, holds_velocity, boundary, width, &
                          axis, edge, inward, shift, nx, ny, nz)
        real(wp), intent(inout), contiguous :: flux(0:, face_j0:, face_k0:, :)
        real(wp), intent(in), contiguous :: prim(i0:, j0:, k0:, :), constants(:, :)
        real(wp), intent(in), contiguous :: slope_weights(:), flux_weights(:, :), far(:)
        real(wp), intent(in) :: gap, width
        logical, intent(in) :: holds_velocity
        integer, intent(in) :: boundary, axis, edge, inward, shift, nx, ny, nz
        real(wp) :: gain(num_carried)
        integer :: i, j, k, p, q

        if (inner_faces > 0) then
            $:GPU_PARALLEL_LOOP(collapse=2, private='[i, j, k]')
            do q = 1, merge(ny, nz, axis == 3)
                do p = 1, merge(ny, nx, axis == 1)
                    call edge_cell(axis, edge, p, q, i, j, k)
                    call interpolate_inner_faces(flux, prim, constants, flux_weights, i, j, k, axis, inward, shift)
                end do
            end do
            $:END_GPU_PARALLEL_LOOP()
        end if
        $:GPU_PARALLEL_LOOP(collapse=2, private='[gain, i, j, k]')
        do q = 1, merge(ny, nz, axis == 3)
            do p = 1, merge(ny, nx, axis == 1)
                call edge_cell(axis, edge, p, q, i, j, k)
                call edge_rates(prim, constants, slope_weights, far, gap, holds_velocity, boundary, i, j, k, axis, inward, gain)
                call set_outer_face(flux, gain, width, i, j, k, axis, inward, shift)
            end do
        end do
        $:END_GPU_PARALLEL_LOOP()
    end subroutine close_side
end module characteristics
