#:include 'macros.fpp'
#:include 'physics.fpp'

!> Velocity gradients in the cells, for viscous stresses that are reconstructed like the variables.
module velocity_gradients
    use switches
    use directions, only: along, on_axis
    use reconstruction, only: edge_value
    use viscosity, only: gradient_slot
    use weno, only: reach
    implicit none

    logical, parameter :: averaged_gradients = ${flag('AVERAGED_GRADIENTS')}$

    ! They are reconstructed in turn, so they are needed `reach` cells into the halo.
    integer, parameter :: margin_y = merge(reach, 0, num_dims > 1), margin_z = merge(reach, 0, num_dims > 2)

contains

    !> From the values at a cell's own edges, and those that its neighbours have on the same faces.
    pure function derivative(outside_low, low, high, outside_high, width)
        $:GPU_ROUTINE(parallelism='[seq]')
        real(wp), intent(in) :: outside_low, low, high, outside_high, width
        real(wp) :: derivative

        derivative = merge(0.5_wp*((high - low) + (outside_high - outside_low)), high - low, averaged_gradients)/width
    end function derivative

    !> Each cell's derivatives along the axis.
    subroutine cell_gradients(prim, dx, dy, dz, weno_table, tuning, axis, nx, ny, nz)
        real(wp), intent(inout), contiguous :: prim(i0:, j0:, k0:, :)
        real(wp), intent(in), contiguous :: dx(i0:), dy(j0:), dz(k0:), weno_table(i0:, :, :), tuning(:)
        integer, intent(in) :: axis, nx, ny, nz
        real(wp) :: before, low, high, after
        integer :: i, j, k, v, di, dj, dk

        di = along(axis, 1)
        dj = along(axis, 2)
        dk = along(axis, 3)
        $:GPU_PARALLEL_LOOP(collapse=3, private='[before, low, high, after, v]')
        do k = 1 - margin_z, nz + margin_z
            do j = 1 - margin_y, ny + margin_y
                do i = 1 - reach, nx + reach
                    $:GPU_LOOP(parallelism='[seq]')
                    do v = first_vel, last_vel
                        before = edge_value(prim, weno_table, tuning, i - di, j - dj, k - dk, v, axis, 1)
                        low = edge_value(prim, weno_table, tuning, i, j, k, v, axis, -1)
                        high = edge_value(prim, weno_table, tuning, i, j, k, v, axis, 1)
                        after = edge_value(prim, weno_table, tuning, i + di, j + dj, k + dk, v, axis, -1)
                        prim(i, j, k, gradient_slot(v - num_fluids, axis)) = &
                            derivative(before, low, high, after, on_axis(axis, dx(i), dy(j), dz(k)))
                    end do
                end do
            end do
        end do
        $:END_GPU_PARALLEL_LOOP()
    end subroutine cell_gradients
end module velocity_gradients
