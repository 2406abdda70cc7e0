#:include 'macros.fpp'

!> A Runge-Kutta stage in the form of Shu and Osher (1988), with whole-number weights so that they add up exactly.
module runge_kutta
    use switches
    implicit none

contains

    !> (own*(value + dt*rate) + earlier*start)/(own + earlier). The first stage has earlier = 0.
    pure function stage_value(value, start, rate, own, earlier, dt)
        $:GPU_ROUTINE(parallelism='[seq]')
        real(wp), intent(in) :: value, start, rate, dt
        integer, intent(in) :: own, earlier
        real(wp) :: stage_value

        if (earlier == 0) then
            stage_value = value + dt*rate
        else
            stage_value = (own*value + earlier*start + own*dt*rate)/(own + earlier)
        end if
    end function stage_value

    !> The first stage saves `start`.
    pure subroutine advance_cell(state, start, i, j, k, rate, own, earlier, dt)
        $:GPU_ROUTINE(parallelism='[seq]')
        real(wp), intent(inout), contiguous :: state(:, :, :, :), start(:, :, :, :)
        integer, intent(in) :: i, j, k, own, earlier
        real(wp), intent(in) :: rate(num_vars), dt
        integer :: v

        if (earlier == 0) then
            do v = 1, num_vars
                start(i, j, k, v) = state(i, j, k, v)
                state(i, j, k, v) = stage_value(state(i, j, k, v), 0.0_wp, rate(v), 1, 0, dt)
            end do
        else
            do v = 1, num_vars
                state(i, j, k, v) = stage_value(state(i, j, k, v), start(i, j, k, v), rate(v), own, earlier, dt)
            end do
        end if
    end subroutine advance_cell

    subroutine advance_stage(state, start, rhs, own, earlier, dt)
        real(wp), intent(inout), contiguous :: state(:, :, :, :), start(:, :, :, :)
        real(wp), intent(in), contiguous :: rhs(:, :, :, :)
        integer, intent(in) :: own, earlier
        real(wp), intent(in) :: dt
        real(wp) :: rate(num_vars)
        integer :: i, j, k, v

        $:GPU_PARALLEL_LOOP(collapse=3, private='[rate, v]')
        do k = 1, size(state, 3)
            do j = 1, size(state, 2)
                do i = 1, size(state, 1)
                    $:GPU_LOOP(parallelism='[seq]')
                    do v = 1, num_vars
                        rate(v) = rhs(i, j, k, v)
                    end do
                    call advance_cell(state, start, i, j, k, rate, own, earlier, dt)
                end do
            end do
        end do
        $:END_GPU_PARALLEL_LOOP()
    end subroutine advance_stage

    !> `count` entries after `from_base` of one field go to those after `to_base` of another of the same extent.
    subroutine copy_entries(source, copy, from_base, to_base, count)
        real(wp), intent(in), contiguous :: source(:, :, :, :)
        real(wp), intent(inout), contiguous :: copy(:, :, :, :)
        integer, intent(in) :: from_base, to_base, count
        integer :: i, j, k, v

        $:GPU_PARALLEL_LOOP(collapse=3, private='[v]')
        do k = 1, size(copy, 3)
            do j = 1, size(copy, 2)
                do i = 1, size(copy, 1)
                    $:GPU_LOOP(parallelism='[seq]')
                    do v = 1, count
                        copy(i, j, k, to_base + v) = source(i, j, k, from_base + v)
                    end do
                end do
            end do
        end do
        $:END_GPU_PARALLEL_LOOP()
    end subroutine copy_entries
end module runge_kutta
