#:include 'macros.fpp'
#:include 'physics.fpp'

!> The flux through a face from reconstruction, a Riemann solver and the models' stresses.
module godunov
    use switches
    use faces
    use directions, only: along, unit_normal
    use reconstruction, only: close_open_face, edge_value, place_on
    use weno, only: reach
    use ${getvar('RIEMANN_MODULE', 'hllc')}$, only: riemann_flux
    $:use_each('ON_ENTRY')
    $:use_each('ON_SIDES')
    $:use_each('ON_FACE')
    implicit none

    ! An edge has the carried variables, and then the entries that models want reconstructed. One alone is a chain of
    ! operations that each wait for the last, so a group has a few to work on side by side.
    integer, parameter :: num_edge_values = num_carried + num_sided - num_filled
    integer, parameter :: group_size = merge(4, merge(3, 2, mod(num_edge_values, 6) == 3), &
                                             reach < 3 .and. mod(num_edge_values, 4) == 0)

contains

    pure subroutine edge_values(prim, constants, weno_table, tuning, i, j, k, axis, ahead, base, count, high, low)
        $:GPU_ROUTINE(parallelism='[seq]')
        real(wp), intent(in), contiguous :: prim(i0:, j0:, k0:, :), constants(:, :), weno_table(i0:, :, :), tuning(:)
        integer, intent(in) :: i, j, k, axis, ahead, base, count
        real(wp), intent(out) :: high(count), low(count)
        integer :: plain, n, v, ni, nj, nk

        ni = i + ahead*along(axis, 1)
        nj = j + ahead*along(axis, 2)
        nk = k + ahead*along(axis, 3)
        plain = merge(num_carried, 0, count == num_edge_values)  ! gfortran vectorises only a loop of evenly spaced entries
        do n = 1, plain
            high(n) = edge_value(prim, weno_table, tuning, i, j, k, n, axis, 1)
            low(n) = edge_value(prim, weno_table, tuning, ni, nj, nk, n, axis, -1)
        end do
        do n = plain + 1, count
            v = base + n
            if (num_edge_values > num_carried) v = merge(v, v - num_carried + num_filled, v <= num_carried)
            $:each('ON_ENTRY', 'axis, v')
            high(n) = edge_value(prim, weno_table, tuning, i, j, k, v, axis, 1)
            low(n) = edge_value(prim, weno_table, tuning, ni, nj, nk, v, axis, -1)
        end do
    end subroutine edge_values

    !> The flux through the face after cell (i, j, k), from the two edges that meet there.
    pure subroutine flux_between(prim, dx, dy, dz, radius, constants, i, j, k, axis, open_low, open_high, edge_l, edge_r, f)
        $:GPU_ROUTINE(parallelism='[seq]')
        real(wp), intent(in), contiguous :: prim(i0:, j0:, k0:, :), dx(i0:), dy(j0:), dz(k0:), radius(j0:), constants(:, :)
        integer, intent(in) :: i, j, k, axis, open_low, open_high
        real(wp), intent(in) :: edge_l(num_edge_values), edge_r(num_edge_values)
        real(wp), intent(out) :: f(num_fluxes)
        real(wp) :: left(num_carried), right(num_carried), extra_l(num_extra), extra_r(num_extra)
        real(wp) :: normal(num_vels), face(num_face)
        integer :: place, v

        place = place_on(axis, i, j, k)
        call unit_normal(axis, normal)
        left = edge_l(:num_carried)
        right = edge_r(:num_carried)
        $:each('ON_SIDES', 'prim, dx, dy, dz, constants, i, j, k, axis, left, right')
        do v = 1, num_carried
            call close_open_face(place, open_low, open_high, left(v), right(v))
        end do

        extra_l = 0.0_wp
        extra_r = 0.0_wp
        do v = 1, num_filled - num_vars
            extra_l(v) = prim(i, j, k, num_vars + v)
            extra_r(v) = prim(i + along(axis, 1), j + along(axis, 2), k + along(axis, 3), num_vars + v)
        end do
        f = 0.0_wp
        face = 0.0_wp
        call riemann_flux(left, right, extra_l, extra_r, normal, constants, face, f)

        do v = num_filled - num_vars + 1, num_sided - num_vars
            extra_l(v) = edge_l(num_carried + v - (num_filled - num_vars))
            extra_r(v) = edge_r(num_carried + v - (num_filled - num_vars))
            call close_open_face(place, open_low, open_high, extra_l(v), extra_r(v))
        end do
        $:each('ON_FACE', 'prim, dx, dy, dz, radius, constants, i, j, k, axis, left, right, extra_l, extra_r, face, f')
        if (num_fluxes > last_stress) f(num_fluxes) = face(hoop_pressure)
    end subroutine flux_between
end module godunov
