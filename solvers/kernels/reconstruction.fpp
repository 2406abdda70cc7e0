#:include 'macros.fpp'
#:include 'physics.fpp'

!> A variable's value at the edges of a cell, from the cells along one axis.
module reconstruction
    use switches
    use directions, only: along
    use muscl, only: limited_slope, limiter
    use weno, only: num_coefficients, num_jumps, reach, slope_threshold, tabulated_weno, weno_gain
    implicit none

    logical, parameter :: has_open_faces = ${flag('HAS_OPEN_FACES')}$, first_order = ${flag('FIRST_ORDER')}$

contains

    !> Where cell (i, j, k) lies on the axis.
    pure function place_on(axis, i, j, k)
        $:GPU_ROUTINE(parallelism='[seq]')
        integer, intent(in) :: axis, i, j, k
        integer :: place_on

        place_on = i*along(axis, 1) + j*along(axis, 2) + k*along(axis, 3)
    end function place_on

    !> The WENO coefficients for one edge of cell (i, j, k). `weno_table` is (face, coefficient, side of each axis).
    pure subroutine edge_coefficients(weno_table, i, j, k, axis, towards, coefficients)
        $:GPU_ROUTINE(parallelism='[seq]')
        real(wp), intent(in), contiguous :: weno_table(i0:, :, :)
        integer, intent(in) :: i, j, k, axis, towards
        real(wp), intent(out) :: coefficients(num_coefficients)
        integer :: back, m

        back = merge(0, 1, towards > 0)
        if (.not. tabulated_weno) then
            coefficients = 0.0_wp
        else if (along(axis, 1) == 1) then  ! apart from the others, so that whole rows are read at once
            do m = 1, num_coefficients
                coefficients(m) = weno_table(i - back, m, 1 + back)
            end do
        else
            do m = 1, num_coefficients
                coefficients(m) = weno_table(merge(j, k, axis == 2) - back, m, 2*axis - 1 + back)
            end do
        end if
    end subroutine edge_coefficients

    !> Entry `v` of `prim` at the edge of cell (i, j, k) that lies `towards` the axis's end (1) or its start (-1).
    pure function edge_value(prim, weno_table, tuning, i, j, k, v, axis, towards)
        $:GPU_ROUTINE(parallelism='[seq]')
        real(wp), intent(in), contiguous :: prim(i0:, j0:, k0:, :), weno_table(i0:, :, :), tuning(:)
        integer, intent(in) :: i, j, k, v, axis, towards
        real(wp) :: edge_value, cell(1 - reach:reach), jump(num_jumps), upwind_first(num_jumps), coefficients(num_coefficients)
        integer :: s

        edge_value = prim(i, j, k, v)
        if (reach == 1 .or. first_order) return

        do s = 1 - reach, reach - 1
            cell(s) = prim(i + s*along(axis, 1), j + s*along(axis, 2), k + s*along(axis, 3), v)
        end do
        do s = 1, num_jumps
            jump(s) = cell(s + 1 - reach) - cell(s - reach)
        end do
        if (limiter == 0) then
            ! The gain is odd in the jumps, so their signs can stay, and both edges start from the same differences.
            upwind_first = merge(jump, jump(num_jumps:1:-1), towards > 0)
            call edge_coefficients(weno_table, i, j, k, axis, towards, coefficients)
            edge_value = edge_value + (0.5_wp*towards)*weno_gain(upwind_first, coefficients, tuning)
        else
            edge_value = edge_value + (0.5_wp*towards)*limited_slope(jump(1), jump(num_jumps), tuning(slope_threshold))
        end if
    end function edge_value

    !> On an open boundary the state outside the face is the one inside. Faces are named by the cell before them.
    pure subroutine close_open_face(place, open_low, open_high, left, right)
        $:GPU_ROUTINE(parallelism='[seq]')
        integer, intent(in) :: place, open_low, open_high
        real(wp), intent(inout) :: left, right

        if (.not. has_open_faces) return
        left = merge(right, left, place == open_low)
        right = merge(left, right, place == open_high)
    end subroutine close_open_face
end module reconstruction
