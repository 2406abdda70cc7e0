#:include 'macros.fpp'

!> Halo cells of a field: filled from the inside on a boundary, or packed and unpacked for a neighbouring rank.
!> Each kernel works on the box of cells from (i_low, j_low, k_low) on, and on the entries after `base`.
module boundaries
    use switches
    use directions, only: along
    implicit none

    ! A field has one entry to fill, or all those of `prim`. The bound is a constant so that the loop unrolls.
    integer, parameter :: most_entries = ${getvar('NUM_FILLED', 8)}$

    ! Rows of `rule`, which has a column for each entry: the sign that it gets; and for a velocity, 1 if a wall turns it
    ! back, and that wall's own.
    integer, parameter :: factor = 1, is_stopped = 2, wall_speed = 3

contains

    !> Cell (i, j, k) copies cell (si, sj, sk). A velocity that a wall stops is instead mirrored from (mi, mj, mk).
    pure subroutine copy_from(field, rule, base, i, j, k, si, sj, sk, mi, mj, mk)
        $:GPU_ROUTINE(parallelism='[seq]')
        real(wp), intent(inout), contiguous :: field(i0:, j0:, k0:, :)
        real(wp), intent(in), contiguous :: rule(:, :)
        integer, intent(in) :: base, i, j, k, si, sj, sk, mi, mj, mk
        integer :: v

        if (size(rule, 2) == 1) then
            field(i, j, k, base + 1) = field(si, sj, sk, base + 1)
            return
        end if
        do v = 1, most_entries
            field(i, j, k, v) = rule(factor, v)*field(si, sj, sk, v)
        end do
        do v = first_vel, last_vel
            if (rule(is_stopped, v) > 0.0_wp) field(i, j, k, v) = 2.0_wp*rule(wall_speed, v) - field(mi, mj, mk, v)
        end do
    end subroutine copy_from

    !> The halo cell at place p on the axis copies the cell at origin + stride*p: a stride of 1 wraps around, -1 mirrors
    !> and 0 repeats. Its image in a wall is at mirror - p.
    pure subroutine copy_along_x(field, rule, base, i, j, k, origin, stride, mirror)
        $:GPU_ROUTINE(parallelism='[seq]')
        real(wp), intent(inout), contiguous :: field(i0:, j0:, k0:, :)
        real(wp), intent(in), contiguous :: rule(:, :)
        integer, intent(in) :: base, i, j, k, origin, stride, mirror

        call copy_from(field, rule, base, i, j, k, origin + stride*i, j, k, mirror - i, j, k)
    end subroutine copy_along_x

    !> The same along y or z. Beyond the axis of a cylindrical grid, the source lies `half_turn` cells further around.
    pure subroutine copy_across_x(field, rule, base, i, j, k, axis, origin, stride, mirror, half_turn)
        $:GPU_ROUTINE(parallelism='[seq]')
        real(wp), intent(inout), contiguous :: field(i0:, j0:, k0:, :)
        real(wp), intent(in), contiguous :: rule(:, :)
        integer, intent(in) :: base, i, j, k, axis, origin, stride, mirror, half_turn
        integer :: around

        around = k + merge(half_turn, -half_turn, k <= half_turn)
        call copy_from(field, rule, base, i, j, k, i, merge(origin + stride*j, j, axis == 2), &
                       merge(around, origin + stride*k, axis == 2), i, merge(mirror - j, j, axis == 2), &
                       merge(k, mirror - k, axis == 2))
    end subroutine copy_across_x

    subroutine fill_halo(field, rule, base, axis, origin, stride, mirror, half_turn, i_low, i_high, j_low, j_high, k_low, k_high)
        real(wp), intent(inout), contiguous :: field(i0:, j0:, k0:, :)
        real(wp), intent(in), contiguous :: rule(:, :)
        integer, intent(in) :: base, axis, origin, stride, mirror, half_turn, i_low, i_high, j_low, j_high, k_low, k_high
        integer :: i, j, k

        if (along(axis, 1) == 1) then  ! a row of this halo is too short to share out
            $:GPU_PARALLEL_LOOP(collapse=2, private='[i]')
            do k = k_low, k_high
                do j = j_low, j_high
                    $:GPU_LOOP(parallelism='[seq]')
                    do i = i_low, i_high
                        call copy_along_x(field, rule, base, i, j, k, origin, stride, mirror)
                    end do
                end do
            end do
            $:END_GPU_PARALLEL_LOOP()
        else
            $:GPU_PARALLEL_LOOP(collapse=3)
            do k = k_low, k_high
                do j = j_low, j_high
                    do i = i_low, i_high
                        call copy_across_x(field, rule, base, i, j, k, axis, origin, stride, mirror, half_turn)
                    end do
                end do
            end do
            $:END_GPU_PARALLEL_LOOP()
        end if
    end subroutine fill_halo

    !> The same for a part of a boundary, where `covers` is 1. If `holds`, the cells take the values `held` instead.
    !> Both arrays are one cell thick along the axis.
    subroutine fill_patch(field, rule, covers, held, holds, base, axis, origin, stride, mirror, &
                          i_low, i_high, j_low, j_high, k_low, k_high)
        real(wp), intent(inout), contiguous :: field(i0:, j0:, k0:, :)
        real(wp), intent(in), contiguous :: rule(:, :), held(:, :, :, :)
        integer, intent(in), contiguous :: covers(:, :, :)
        logical, intent(in) :: holds
        integer, intent(in) :: base, axis, origin, stride, mirror, i_low, i_high, j_low, j_high, k_low, k_high
        integer :: i, j, k, v, a, b, c

        $:GPU_PARALLEL_LOOP(collapse=3, private='[v, a, b, c]')
        do k = k_low, k_high
            do j = j_low, j_high
                do i = i_low, i_high
                    a = 1 + (i - i_low)*(1 - along(axis, 1))
                    b = 1 + (j - j_low)*(1 - along(axis, 2))
                    c = 1 + (k - k_low)*(1 - along(axis, 3))
                    if (covers(a, b, c) == 1) then
                        if (holds) then
                            $:GPU_LOOP(parallelism='[seq]')
                            do v = 1, size(held, 4)
                                field(i, j, k, base + v) = held(a, b, c, v)
                            end do
                        else if (along(axis, 1) == 1) then
                            call copy_along_x(field, rule, base, i, j, k, origin, stride, mirror)
                        else
                            call copy_across_x(field, rule, base, i, j, k, axis, origin, stride, mirror, 0)
                        end if
                    end if
                end do
            end do
        end do
        $:END_GPU_PARALLEL_LOOP()
    end subroutine fill_patch

    !> Copies a box of the size of `parcel` out of `field` when `outward`, else into it.
    subroutine move_parcel(field, parcel, outward, base, i_low, j_low, k_low)
        real(wp), intent(inout), contiguous :: field(i0:, j0:, k0:, :), parcel(:, :, :, :)
        logical, intent(in) :: outward
        integer, intent(in) :: base, i_low, j_low, k_low
        integer :: i, j, k, v

        $:GPU_PARALLEL_LOOP(collapse=3, private='[v]')
        do k = 1, size(parcel, 3)
            do j = 1, size(parcel, 2)
                do i = 1, size(parcel, 1)
                    $:GPU_LOOP(parallelism='[seq]')
                    do v = 1, size(parcel, 4)
                        if (outward) then
                            parcel(i, j, k, v) = field(i + i_low - 1, j + j_low - 1, k + k_low - 1, base + v)
                        else
                            field(i + i_low - 1, j + j_low - 1, k + k_low - 1, base + v) = parcel(i, j, k, v)
                        end if
                    end do
                end do
            end do
        end do
        $:END_GPU_PARALLEL_LOOP()
    end subroutine move_parcel
end module boundaries
