#:include 'macros.fpp'
#:include 'physics.fpp'

!> Between conserved variables `q` and primitive ones `w`.
module conversion
    use switches
    use directions, only: normal_velocity
    use gas_law
    $:use_each('ON_PRIMITIVE')
    $:use_each('ON_CARRIED')
    $:use_each('ON_CONSERVED')
    $:use_each('ON_FLUX')
    implicit none

contains

    pure subroutine primitive_of(q, constants, w)
        $:GPU_ROUTINE(parallelism='[seq]')
        real(wp), intent(in) :: q(num_carried)
        real(wp), intent(in), contiguous :: constants(:, :)
        real(wp), intent(out) :: w(num_carried)
        real(wp) :: gas(num_gas), kinetic, internal
        integer :: v

        w = q
        call limit_fractions(w)
        call mix(w, constants, gas)
        w = q  ! the limited fractions serve the mixing alone
        kinetic = 0.0_wp
        do v = first_vel, last_vel
            w(v) = q(v)/max(gas(density), floor_value)
            kinetic = kinetic + 0.5_wp*q(v)*w(v)
        end do
        internal = q(energy) - kinetic
        $:each('ON_PRIMITIVE', 'q, constants, gas, w, internal')
        w(pressure) = (internal - gas(mixed_pi_inf) - gas(mixed_qv))/gas(mixed_gamma)
    end subroutine primitive_of

    !> What a state carries across a face.
    pure subroutine carried_by(w, constants, gas, q)
        $:GPU_ROUTINE(parallelism='[seq]')
        real(wp), intent(in) :: w(num_carried), gas(num_gas)
        real(wp), intent(in), contiguous :: constants(:, :)
        real(wp), intent(out) :: q(num_carried)
        integer :: v

        q = w
        do v = first_vel, last_vel
            q(v) = gas(density)*w(v)
        end do
        q(energy) = gas(total_energy)
        $:each('ON_CARRIED', 'w, constants, gas, q')
    end subroutine carried_by

    pure subroutine conserved_of(w, constants, q)
        $:GPU_ROUTINE(parallelism='[seq]')
        real(wp), intent(in) :: w(num_carried)
        real(wp), intent(in), contiguous :: constants(:, :)
        real(wp), intent(out) :: q(num_carried)
        real(wp) :: gas(num_gas)

        q = w
        call limit_fractions(q)
        call gas_state(q, constants, gas)
        call carried_by(w, constants, gas, q)
        $:each('ON_CONSERVED', 'w, constants, gas, q')
    end subroutine conserved_of

    !> The exact flux of one state, given what it carries.
    pure subroutine physical_flux(w, q, normal, constants, f)
        $:GPU_ROUTINE(parallelism='[seq]')
        real(wp), intent(in) :: w(num_carried), q(num_carried), normal(num_vels)
        real(wp), intent(in), contiguous :: constants(:, :)
        real(wp), intent(out) :: f(num_carried)
        real(wp) :: u
        integer :: d

        u = normal_velocity(w, normal)
        f = u*q
        do d = 1, num_dims
            f(num_fluids + d) = f(num_fluids + d) + normal(d)*w(pressure)
        end do
        f(energy) = u*(q(energy) + w(pressure))
        $:each('ON_FLUX', 'w, normal, constants, f')
    end subroutine physical_flux

    !> Whether a state is made of numbers, and has mass and a speed of sound. A guard on that speed waives the last.
    pure function is_admissible(cell, constants)
        $:GPU_ROUTINE(parallelism='[seq]')
        real(wp), intent(in) :: cell(num_carried)
        real(wp), intent(in), contiguous :: constants(:, :)
        logical :: is_admissible
        real(wp) :: w(num_carried), gas(num_gas), stiffness, inertia

        w = cell
        call limit_fractions(w)
        call mix(w, constants, gas)
        call sound_terms(w, constants, gas, stiffness, inertia)
        is_admissible = abs(sum(cell)) <= huge(1.0_wp) .and. gas(density) > 0.0_wp &
                        .and. (guard_sound_speed .or. stiffness*inertia > 0.0_wp)
    end function is_admissible

    !> With `checks` it lowers `first_fault` to the number, from 0 with x fastest, of any cell that is not admissible.
    subroutine to_primitive(state, prim, constants, checks, first_fault)
        real(wp), intent(in), contiguous :: state(:, :, :, :), constants(:, :)
        real(wp), intent(inout), contiguous :: prim(i0:, j0:, k0:, :)
        logical, intent(in) :: checks
        real(wp), intent(inout) :: first_fault
        real(wp) :: q(num_carried), w(num_carried), number
        integer :: i, j, k, v

        $:GPU_PARALLEL_LOOP(collapse=3, private='[q, w, number, v]', reduction='[[first_fault]]', reductionOp='[min]')
        do k = 1, size(state, 3)
            do j = 1, size(state, 2)
                do i = 1, size(state, 1)
                    $:GPU_LOOP(parallelism='[seq]')
                    do v = 1, num_carried
                        q(v) = state(i, j, k, v)
                    end do
                    call primitive_of(q, constants, w)
                    $:GPU_LOOP(parallelism='[seq]')
                    do v = 1, num_carried
                        prim(i, j, k, v) = w(v)
                    end do
                    $:GPU_LOOP(parallelism='[seq]')
                    do v = num_carried + 1, num_vars
                        prim(i, j, k, v) = state(i, j, k, v)
                        w(pressure) = w(pressure) + 0.0_wp*state(i, j, k, v)  ! passes on a NaN
                    end do
                    if (checks) then
                        if (.not. is_admissible(w, constants)) then
                            number = (real(k - 1, wp)*size(state, 2) + (j - 1))*size(state, 1) + (i - 1)
                            first_fault = min(first_fault, number)
                        end if
                    end if
                end do
            end do
        end do
        $:END_GPU_PARALLEL_LOOP()
    end subroutine to_primitive

    !> In place: `state` arrives holding primitive variables.
    subroutine to_conserved(state, constants)
        real(wp), intent(inout), contiguous :: state(:, :, :, :)
        real(wp), intent(in), contiguous :: constants(:, :)
        real(wp) :: q(num_carried), w(num_carried)
        integer :: i, j, k, v

        $:GPU_PARALLEL_LOOP(collapse=3, private='[q, w, v]')
        do k = 1, size(state, 3)
            do j = 1, size(state, 2)
                do i = 1, size(state, 1)
                    $:GPU_LOOP(parallelism='[seq]')
                    do v = 1, num_carried
                        w(v) = state(i, j, k, v)
                    end do
                    call conserved_of(w, constants, q)
                    $:GPU_LOOP(parallelism='[seq]')
                    do v = 1, num_carried
                        state(i, j, k, v) = q(v)
                    end do
                end do
            end do
        end do
        $:END_GPU_PARALLEL_LOOP()
    end subroutine to_conserved
end module conversion
