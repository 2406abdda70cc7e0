#:include 'macros.fpp'

!> What `cell_gradients` does, in the order that suits a CPU: each cell is reconstructed once and not three times.
module gradient_rows
    use switches
    use directions, only: along, on_axis
    use reconstruction, only: edge_value
    use velocity_gradients, only: derivative, margin_y, margin_z
    use viscosity, only: gradient_slot
    use weno, only: reach
    implicit none

    integer, parameter :: row_room = 136, row_cells = row_room - 8

contains

    !> The rows of `count` cells from x = `first` on, in one plane. They follow each other along z if that is the axis,
    !> and else along y. The edges of the last three wait in buffers.
    subroutine plane_gradients(prim, dx, dy, dz, weno_table, tuning, axis, first, count, plane, first_row, last_row)
        $:GPU_ROUTINE(parallelism='[vector]')
        real(wp), intent(inout), contiguous :: prim(i0:, j0:, k0:, :)
        real(wp), intent(in), contiguous :: dx(i0:), dy(j0:), dz(k0:), weno_table(i0:, :, :), tuning(:)
        integer, intent(in) :: axis, first, count, plane, first_row, last_row
        real(wp) :: lows(row_room, num_vels, 0:2), highs(row_room, num_vels, 0:2)
        integer :: row

        do row = first_row - 2*(1 - along(axis, 1)), last_row
            block
                real(wp) :: low(num_vels), high(num_vels)
                integer :: j, k, di, n, c, before, own, after

                j = merge(plane, row, axis == 3)
                k = merge(row, plane, axis == 3)
                di = along(axis, 1)
                before = modulo(row, 3)*(1 - di)
                own = modulo(row + 1, 3)*(1 - di)
                after = modulo(row + 2, 3)*(1 - di)
                $:GPU_LOOP(parallelism='[vector]', private='[low, high, c]')
                do n = 1, count + 2*di
                    do c = 1, num_vels
                        low(c) = edge_value(prim, weno_table, tuning, first + n - 1 - di, j + along(axis, 2), k + along(axis, 3), &
                                            num_fluids + c, axis, -1)
                        high(c) = edge_value(prim, weno_table, tuning, first + n - 1 - di, j + along(axis, 2), k + along(axis, 3), &
                                             num_fluids + c, axis, 1)
                    end do
                    lows(n, :, after) = low
                    highs(n, :, after) = high
                end do
                if (row < first_row) cycle
                $:GPU_LOOP(parallelism='[vector]', private='[c]')
                do n = 1, count
                    do c = 1, num_vels
                        prim(first + n - 1, j, k, gradient_slot(c, axis)) = &
                            derivative(highs(n, c, before), lows(n + di, c, own), highs(n + di, c, own), lows(n + 2*di, c, after), &
                                       on_axis(axis, dx(first + n - 1), dy(j), dz(k)))
                    end do
                end do
            end block
        end do
    end subroutine plane_gradients

    subroutine row_gradients(prim, dx, dy, dz, weno_table, tuning, axis, nx, ny, nz)
        real(wp), intent(inout), contiguous :: prim(i0:, j0:, k0:, :)
        real(wp), intent(in), contiguous :: dx(i0:), dy(j0:), dz(k0:), weno_table(i0:, :, :), tuning(:)
        integer, intent(in) :: axis, nx, ny, nz
        integer :: plane, first

        $:GPU_PARALLEL_LOOP(collapse=2, parallelism='[gang]')
        do plane = 1 - merge(margin_y, margin_z, axis == 3), merge(ny + margin_y, nz + margin_z, axis == 3)
            do first = 1 - reach, nx + reach, row_cells
                call plane_gradients(prim, dx, dy, dz, weno_table, tuning, axis, first, min(row_cells, nx + reach + 1 - first), &
                                     plane, 1 - merge(margin_z, margin_y, axis == 3), &
                                     merge(nz + margin_z, ny + margin_y, axis == 3))
            end do
        end do
        $:END_GPU_PARALLEL_LOOP()
    end subroutine row_gradients
end module gradient_rows
