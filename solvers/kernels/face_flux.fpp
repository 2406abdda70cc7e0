#:include 'macros.fpp'

!> The flux through every face along one axis, by the case's scheme. The states at a face never reach memory.
!>
!> A scheme's module has two steps. `edge_values` gives the `num_edge_values` at the high edge of a cell and at the low
!> edge of the cell `ahead` places on, or only the `group_size` of them after `base`. `flux_between` takes all those of
!> the two edges that meet at a face.
module face_flux
    use switches
    use faces
    use directions, only: along
    use ${getvar('FACE_MODULE', 'godunov')}$, only: edge_values, flux_between, num_edge_values
    implicit none

contains

    !> The flux through the face after cell (i, j, k).
    pure subroutine flux_after(prim, dx, dy, dz, radius, constants, weno_table, tuning, i, j, k, axis, open_low, open_high, f)
        $:GPU_ROUTINE(parallelism='[seq]')
        real(wp), intent(in), contiguous :: prim(i0:, j0:, k0:, :), dx(i0:), dy(j0:), dz(k0:), radius(j0:)
        real(wp), intent(in), contiguous :: constants(:, :), weno_table(i0:, :, :), tuning(:)
        integer, intent(in) :: i, j, k, axis, open_low, open_high
        real(wp), intent(out) :: f(num_fluxes)
        real(wp) :: edge_l(num_edge_values), edge_r(num_edge_values)

        call edge_values(prim, constants, weno_table, tuning, i, j, k, axis, 1, 0, num_edge_values, edge_l, edge_r)
        call flux_between(prim, dx, dy, dz, radius, constants, i, j, k, axis, open_low, open_high, edge_l, edge_r, f)
    end subroutine flux_after

    !> Those after a box of cells.
    subroutine face_fluxes(prim, flux, dx, dy, dz, radius, constants, weno_table, tuning, axis, open_low, open_high, &
                           i_low, i_high, j_low, j_high, k_low, k_high)
        real(wp), intent(in), contiguous :: prim(i0:, j0:, k0:, :), dx(i0:), dy(j0:), dz(k0:), radius(j0:)
        real(wp), intent(inout), contiguous :: flux(0:, face_j0:, face_k0:, :)
        real(wp), intent(in), contiguous :: constants(:, :), weno_table(i0:, :, :), tuning(:)
        integer, intent(in) :: axis, open_low, open_high, i_low, i_high, j_low, j_high, k_low, k_high
        real(wp) :: f(num_fluxes)
        integer :: i, j, k, v

        $:GPU_PARALLEL_LOOP(collapse=3, private='[f, v]')
        do k = k_low, k_high
            do j = j_low, j_high
                do i = i_low, i_high
                    call flux_after(prim, dx, dy, dz, radius, constants, weno_table, tuning, i, j, k, axis, open_low, open_high, f)
                    $:GPU_LOOP(parallelism='[seq]')
                    do v = 1, num_fluxes
                        flux(i, j, k, v) = f(v)
                    end do
                end do
            end do
        end do
        $:END_GPU_PARALLEL_LOOP()
    end subroutine face_fluxes
end module face_flux
