#:include 'parallel_macros.fpp'
module vector_loops
    implicit none

contains

    !> The second loop reads what other lanes of the first one wrote. `powers` is indexed at run time within one trip.
    subroutine smooth(x, y)
        real(8), intent(in) :: x(:, :)
        real(8), intent(inout) :: y(:, :)
        real(8) :: squares(0:5001)
        logical :: is_large(200)
        integer :: i, j

        $:GPU_PARALLEL_LOOP(parallelism='[gang]', private='[squares, is_large]')
        do j = 1, size(x, 2)
            squares(0) = -1
            squares(size(x, 1) + 1) = -2
            $:GPU_LOOP(parallelism='[vector]')
            do i = 1, size(x, 1)
                squares(i) = power_of(x(i, j), size(x, 2))
                is_large(i) = x(i, j) > 0.5d0
            end do
            $:GPU_LOOP(parallelism='[vector]')
            do i = 1, size(x, 1)
                if (is_large(i)) y(i, j) = squares(i - 1) + 10*squares(i + 1)
            end do
        end do
        $:END_GPU_PARALLEL_LOOP()
    end subroutine smooth

    pure function power_of(x, n)
        $:GPU_ROUTINE(parallelism='[seq]')
        real(8), intent(in) :: x
        integer, intent(in) :: n
        real(8) :: power_of, powers(0:40)
        integer :: m

        powers(0) = 1
        do m = 1, n
            powers(m) = x*powers(m - 1)
        end do
        power_of = powers(n)
    end function power_of

    subroutine totals(x, y)
        real(8), intent(in) :: x(:, :)
        real(8), intent(inout) :: y(:, :)
        real(8) :: total
        integer :: i, j

        $:GPU_PARALLEL_LOOP(parallelism='[gang]', private='[total]')
        do j = 1, size(x, 2)
            total = 0
            $:GPU_LOOP(parallelism='[vector]', reduction='[[total]]', reductionOp='[+]')
            do i = 1, size(x, 1)
                total = total + x(i, j)
            end do
            y(1, j) = total
        end do
        $:END_GPU_PARALLEL_LOOP()
    end subroutine totals

    !> Each trip has its own `own`, at places that its neighbours use too.
    subroutine with_private_array(x, y)
        real(8), intent(in) :: x(:, :)
        real(8), intent(inout) :: y(:, :)
        real(8) :: own(300)
        integer :: i, j

        $:GPU_PARALLEL_LOOP(parallelism='[gang]')
        do j = 1, size(x, 2)
            $:GPU_LOOP(parallelism='[vector]', private='[own]')
            do i = 1, size(x, 1)
                own(i) = x(i, j)
                own(i + 1) = 2*x(i, j)
                y(i, j) = own(i) + own(i + 1)
            end do
        end do
        $:END_GPU_PARALLEL_LOOP()
    end subroutine with_private_array
end module vector_loops
