#:include 'macros.fpp'

!> Halo cells of a field: filled from the inside on a boundary, or packed and unpacked for a neighbouring rank.
!> Each kernel works on the box of cells from (i_low, j_low, k_low) on, and on the entries after `base`. A field starts
!> at (i0, j0, k0). Nothing here depends on a switch, so all cases share one build.
module boundaries
    use, intrinsic :: iso_fortran_env, only: wp => real64
    implicit none

    ! Rows of `rule`, which has a column for each entry: the sign that it gets; and for a velocity, 1 if a wall turns it
    ! back, and that wall's own.
    integer, parameter :: factor = 1, is_stopped = 2, wall_speed = 3

contains

    !> The halo cell at place p on the axis copies the cell at origin + stride*p: a stride of 1 wraps around, -1 mirrors
    !> and 0 repeats. A velocity that a wall stops comes from the cell's image, at mirror - p.
    pure function source_of(p, rule, v, origin, stride, mirror)
        $:GPU_ROUTINE(parallelism='[seq]')
        integer, intent(in) :: p, v, origin, stride, mirror
        real(wp), intent(in), contiguous :: rule(:, :)
        integer :: source_of

        source_of = merge(mirror - p, origin + stride*p, rule(is_stopped, v) > 0.0_wp)
    end function source_of

    pure function copy_of(source, rule, v)
        $:GPU_ROUTINE(parallelism='[seq]')
        real(wp), intent(in) :: source
        real(wp), intent(in), contiguous :: rule(:, :)
        integer, intent(in) :: v
        real(wp) :: copy_of

        copy_of = merge(2.0_wp*rule(wall_speed, v) - source, rule(factor, v)*source, rule(is_stopped, v) > 0.0_wp)
    end function copy_of

    subroutine fill_along_x(field, rule, base, origin, stride, mirror, i0, j0, k0, i_low, i_high, j_low, j_high, k_low, k_high)
        integer, intent(in) :: base, origin, stride, mirror, i0, j0, k0, i_low, i_high, j_low, j_high, k_low, k_high
        real(wp), intent(inout), contiguous :: field(i0:, j0:, k0:, :)
        real(wp), intent(in), contiguous :: rule(:, :)
        integer :: i, j, k, v

        $:GPU_PARALLEL_LOOP(collapse=3, private='[i]')
        do v = 1, size(rule, 2)
            do k = k_low, k_high
                do j = j_low, j_high
                    $:GPU_LOOP(parallelism='[seq]')
                    do i = i_low, i_high
                        field(i, j, k, base + v) = &
                            copy_of(field(source_of(i, rule, v, origin, stride, mirror), j, k, base + v), rule, v)
                    end do
                end do
            end do
        end do
        $:END_GPU_PARALLEL_LOOP()
    end subroutine fill_along_x

    !> Along y or z, where whole rows are copied. Beyond the axis of a cylindrical grid, the source lies `half_turn` cells
    !> further around.
    subroutine fill_across_x(field, rule, base, axis, origin, stride, mirror, half_turn, i0, j0, k0, &
                             i_low, i_high, j_low, j_high, k_low, k_high)
        integer, intent(in) :: base, axis, origin, stride, mirror, half_turn, i0, j0, k0
        integer, intent(in) :: i_low, i_high, j_low, j_high, k_low, k_high
        real(wp), intent(inout), contiguous :: field(i0:, j0:, k0:, :)
        real(wp), intent(in), contiguous :: rule(:, :)
        integer :: i, j, k, v, p, around

        $:GPU_PARALLEL_LOOP(collapse=4, private='[p, around]')
        do v = 1, size(rule, 2)
            do k = k_low, k_high
                do j = j_low, j_high
                    do i = i_low, i_high
                        p = source_of(merge(j, k, axis == 2), rule, v, origin, stride, mirror)
                        around = k + merge(half_turn, -half_turn, k <= half_turn)
                        field(i, j, k, base + v) = &
                            copy_of(field(i, merge(p, j, axis == 2), merge(around, p, axis == 2), base + v), rule, v)
                    end do
                end do
            end do
        end do
        $:END_GPU_PARALLEL_LOOP()
    end subroutine fill_across_x

    !> The same along any axis for a part of a boundary, where `covers` is 1. If `holds`, the cells take the values `held`
    !> instead. Both arrays are one cell thick along the axis.
    subroutine fill_patch(field, rule, covers, held, holds, base, axis, origin, stride, mirror, i0, j0, k0, &
                          i_low, i_high, j_low, j_high, k_low, k_high)
        integer, intent(in) :: base, axis, origin, stride, mirror, i0, j0, k0, i_low, i_high, j_low, j_high, k_low, k_high
        real(wp), intent(inout), contiguous :: field(i0:, j0:, k0:, :)
        real(wp), intent(in), contiguous :: rule(:, :), held(:, :, :, :)
        integer, intent(in), contiguous :: covers(:, :, :)
        logical, intent(in) :: holds
        integer :: i, j, k, v, a, b, c, p

        $:GPU_PARALLEL_LOOP(collapse=4, private='[a, b, c, p]')
        do v = 1, size(rule, 2)
            do k = k_low, k_high
                do j = j_low, j_high
                    do i = i_low, i_high
                        a = merge(1, 1 + i - i_low, axis == 1)
                        b = merge(1, 1 + j - j_low, axis == 2)
                        c = merge(1, 1 + k - k_low, axis == 3)
                        if (covers(a, b, c) == 1) then
                            if (holds) then
                                field(i, j, k, base + v) = held(a, b, c, v)
                            else
                                p = source_of(merge(i, merge(j, k, axis == 2), axis == 1), rule, v, origin, stride, mirror)
                                field(i, j, k, base + v) = copy_of(field(merge(p, i, axis == 1), merge(p, j, axis == 2), &
                                                                         merge(p, k, axis == 3), base + v), rule, v)
                            end if
                        end if
                    end do
                end do
            end do
        end do
        $:END_GPU_PARALLEL_LOOP()
    end subroutine fill_patch

    !> Copies a box of the size of `parcel` out of `field` when `outward`, else into it.
    subroutine move_parcel(field, parcel, outward, base, i0, j0, k0, i_low, j_low, k_low)
        integer, intent(in) :: base, i0, j0, k0, i_low, j_low, k_low
        real(wp), intent(inout), contiguous :: field(i0:, j0:, k0:, :), parcel(:, :, :, :)
        logical, intent(in) :: outward
        integer :: i, j, k, v

        $:GPU_PARALLEL_LOOP(collapse=4)
        do v = 1, size(parcel, 4)
            do k = 1, size(parcel, 3)
                do j = 1, size(parcel, 2)
                    do i = 1, size(parcel, 1)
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
