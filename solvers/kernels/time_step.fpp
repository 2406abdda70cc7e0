#:include 'macros.fpp'
#:include 'physics.fpp'

!> The speed of sound in the cells, and the largest stable step.
module time_step
    use switches
    use directions, only: on_axis, unit_normal
    use gas_law
    $:use_each('ON_TIME_STEP')
    implicit none

contains

    !> The time that the fastest wave, or diffusion, needs to cross a cell. MFC counts only the waves of sound.
    pure function crossing_time(cell, constants, dx, dy, dz) result(time)
        $:GPU_ROUTINE(parallelism='[seq]')
        real(wp), intent(in) :: cell(num_carried), dx, dy, dz
        real(wp), intent(in), contiguous :: constants(:, :)
        real(wp) :: time, w(num_carried), gas(num_gas), normal(num_vels), width, c
        integer :: d

        w = cell
        call limit_fractions(w)
        call gas_state(w, constants, gas)
        time = huge(1.0_wp)
        do d = 1, num_dims
            width = on_axis(d, dx, dy, dz)
            call unit_normal(d, normal)
            c = merge(gas(sound), wave_speed(w, normal, constants, gas), mfc_compatible)
            time = min(time, width/(abs(w(num_fluids + d)) + c))
            $:each('ON_TIME_STEP', 'w, constants, gas, width, time')
        end do
    end function crossing_time

    !> `arc` scales the cells' widths along z, which on a cylindrical grid are angles.
    subroutine shortest_crossing(prim, dx, dy, dz, arc, constants, nx, ny, nz, shortest)
        real(wp), intent(in), contiguous :: prim(i0:, j0:, k0:, :), dx(i0:), dy(j0:), dz(k0:), arc(j0:), constants(:, :)
        integer, intent(in) :: nx, ny, nz
        real(wp), intent(inout) :: shortest
        real(wp) :: w(num_carried)
        integer :: i, j, k, v

        $:GPU_PARALLEL_LOOP(collapse=3, private='[w, v]', reduction='[[shortest]]', reductionOp='[min]')
        do k = 1, nz
            do j = 1, ny
                do i = 1, nx
                    $:GPU_LOOP(parallelism='[seq]')
                    do v = 1, num_carried
                        w(v) = prim(i, j, k, v)
                    end do
                    shortest = min(shortest, crossing_time(w, constants, dx(i), dy(j), arc(j)*dz(k)))
                end do
            end do
        end do
        $:END_GPU_PARALLEL_LOOP()
    end subroutine shortest_crossing

    subroutine store_sound_speed(speeds, prim, constants)
        real(wp), intent(inout), contiguous :: speeds(:, :, :)
        real(wp), intent(in), contiguous :: prim(i0:, j0:, k0:, :), constants(:, :)
        real(wp) :: w(num_carried), gas(num_gas)
        integer :: i, j, k, v

        $:GPU_PARALLEL_LOOP(collapse=3, private='[w, gas, v]')
        do k = 1, size(speeds, 3)
            do j = 1, size(speeds, 2)
                do i = 1, size(speeds, 1)
                    $:GPU_LOOP(parallelism='[seq]')
                    do v = 1, num_carried
                        w(v) = prim(i, j, k, v)
                    end do
                    call limit_fractions(w)
                    call gas_state(w, constants, gas)
                    speeds(i, j, k) = gas(sound)
                end do
            end do
        end do
        $:END_GPU_PARALLEL_LOOP()
    end subroutine store_sound_speed
end module time_step
