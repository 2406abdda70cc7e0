#:include 'macros.fpp'
#:include 'physics.fpp'

!> Keeps density and pressure positive by checking a stage after the fact (Clain, Diot and Loubere 2011): the faces of
!> a cell that it would ruin get the flux of first order. Both cells of a face see the same flux, so nothing is lost.
!> The driver builds this file with the switches of the first-order scheme.
module fallback
    use switches
    use faces
    use conversion, only: is_admissible, primitive_of
    use directions, only: along
    use face_flux, only: flux_after
    use runge_kutta, only: stage_value
    implicit none

contains

    !> Works out again the faces that touch a troubled cell or whose flux is no number, and counts them in `redone`.
    subroutine redo_faces(prim, flux, troubled, dx, dy, dz, radius, constants, weno_table, tuning, axis, open_low, open_high, &
                          nx, ny, nz, redone)
        real(wp), intent(in), contiguous :: prim(i0:, j0:, k0:, :), troubled(i0:, j0:, k0:, :)
        real(wp), intent(inout), contiguous :: flux(0:, face_j0:, face_k0:, :)
        real(wp), intent(in), contiguous :: dx(i0:), dy(j0:), dz(k0:), radius(j0:)
        real(wp), intent(in), contiguous :: constants(:, :), weno_table(i0:, :, :), tuning(:)
        integer, intent(in) :: axis, open_low, open_high, nx, ny, nz
        real(wp), intent(inout) :: redone
        real(wp) :: f(num_fluxes), marks
        integer :: i, j, k, v

        $:GPU_PARALLEL_LOOP(collapse=3, private='[f, marks, v]', reduction='[[redone]]', reductionOp='[+]')
        do k = merge(0, 1, axis == 3), nz
            do j = merge(0, 1, axis == 2), ny
                do i = merge(0, 1, axis == 1), nx
                    marks = troubled(i, j, k, 1) + troubled(i + along(axis, 1), j + along(axis, 2), k + along(axis, 3), 1)
                    if (marks > 0.0_wp .or. .not. abs(flux(i, j, k, energy)) <= huge(1.0_wp)) then
                        call flux_after(prim, dx, dy, dz, radius, constants, weno_table, tuning, i, j, k, axis, &
                                        open_low, open_high, f)
                        $:GPU_LOOP(parallelism='[seq]')
                        do v = 1, num_fluxes
                            flux(i, j, k, v) = f(v)
                        end do
                        redone = redone + 1.0_wp
                    end if
                end do
            end do
        end do
        $:END_GPU_PARALLEL_LOOP()
    end subroutine redo_faces

    !> Marks the cells that the stage would ruin. `fresh` counts those that had no mark yet, and `ruined` all of them.
    subroutine mark_troubled(troubled, state, start, rhs, constants, own, earlier, dt, fresh, ruined)
        real(wp), intent(inout), contiguous :: troubled(i0:, j0:, k0:, :)
        real(wp), intent(in), contiguous :: state(:, :, :, :), start(:, :, :, :), rhs(:, :, :, :), constants(:, :)
        integer, intent(in) :: own, earlier
        real(wp), intent(in) :: dt
        real(wp), intent(inout) :: fresh, ruined
        real(wp) :: q(num_carried), w(num_carried)
        integer :: i, j, k, v

        $:GPU_PARALLEL_LOOP(collapse=3, private='[q, w, v]', reduction='[[fresh, ruined]]', reductionOp='[+]')
        do k = 1, size(state, 3)
            do j = 1, size(state, 2)
                do i = 1, size(state, 1)
                    $:GPU_LOOP(parallelism='[seq]')
                    do v = 1, num_carried
                        q(v) = stage_value(state(i, j, k, v), start(i, j, k, v), rhs(i, j, k, v), own, earlier, dt)
                    end do
                    call primitive_of(q, constants, w)
                    if (.not. is_admissible(w, constants)) then
                        ruined = ruined + 1.0_wp
                        fresh = fresh + (1.0_wp - troubled(i, j, k, 1))
                        troubled(i, j, k, 1) = 1.0_wp
                    end if
                end do
            end do
        end do
        $:END_GPU_PARALLEL_LOOP()
    end subroutine mark_troubled
end module fallback
