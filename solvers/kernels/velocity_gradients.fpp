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

contains

    !> Each cell's derivatives along the axis, from the reconstructed velocities on its two faces. They are
    !> reconstructed in turn, so they are needed `reach` cells into the halo.
    subroutine cell_gradients(prim, dx, dy, dz, weno_table, tuning, axis, nx, ny, nz)
        real(wp), intent(inout), contiguous :: prim(i0:, j0:, k0:, :)
        real(wp), intent(in), contiguous :: dx(i0:), dy(j0:), dz(k0:), weno_table(i0:, :, :), tuning(:)
        integer, intent(in) :: axis, nx, ny, nz
        integer, parameter :: margin_y = merge(reach, 0, num_dims > 1), margin_z = merge(reach, 0, num_dims > 2)
        real(wp) :: change
        integer :: i, j, k, c, di, dj, dk

        di = along(axis, 1)
        dj = along(axis, 2)
        dk = along(axis, 3)
        $:GPU_PARALLEL_LOOP(collapse=3, private='[change, c]')
        do k = 1 - margin_z, nz + margin_z
            do j = 1 - margin_y, ny + margin_y
                do i = 1 - reach, nx + reach
                    $:GPU_LOOP(parallelism='[seq]')
                    do c = 1, num_vels
                        change = edge_value(prim, weno_table, tuning, i, j, k, num_fluids + c, axis, 1) &
                                 - edge_value(prim, weno_table, tuning, i, j, k, num_fluids + c, axis, -1)
                        if (averaged_gradients) then
                            change = 0.5_wp*(change &
                                             + (edge_value(prim, weno_table, tuning, i + di, j + dj, k + dk, num_fluids + c, axis, -1) &
                                                - edge_value(prim, weno_table, tuning, i - di, j - dj, k - dk, num_fluids + c, axis, 1)))
                        end if
                        prim(i, j, k, gradient_slot(c, axis)) = change/on_axis(axis, dx(i), dy(j), dz(k))
                    end do
                end do
            end do
        end do
        $:END_GPU_PARALLEL_LOOP()
    end subroutine cell_gradients
end module velocity_gradients
