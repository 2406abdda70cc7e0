#:include 'macros.fpp'
#:include 'physics.fpp'

!> Viscous stress at a face. A gradient is held as (component of velocity, direction).
module viscosity
    use switches
    use faces
    use directions, only: along, on_axis, unit_normal
    use gas_law, only: volume_shares
    use geometry, only: angular, axisymmetric, cylindrical, radial
    $:use_each('ON_VISCOSITY')
    implicit none

    logical, parameter :: reconstructed_gradients = ${flag('RECONSTRUCTED_GRADIENTS')}$
    logical, parameter :: spares_a_pair = ${flag('VISCOUS_SCRATCH')}$  ! of derivatives at each face; see `on_entry`
    integer, parameter :: gradient_base = ${getvar('VISCOUS_RECONSTRUCTED', 8)}$, spare_base = ${getvar('VISCOUS_SCRATCH', 8)}$
    integer, parameter :: fluid_shear = ${getvar('VISCOUS_CONSTANTS', 3)}$ + 1, fluid_bulk = fluid_shear + 1

contains

    !> Where `prim` holds the cells' derivative of velocity component c along direction d. If a pair is spared, they run
    !> xx, yy, zz, xy, yx, xz, zx among the entries that a face gets reconstructed, and yz, zy among the others.
    pure function gradient_slot(c, d)
        $:GPU_ROUTINE(parallelism='[seq]')
        integer, intent(in) :: c, d
        integer :: gradient_slot

        if (.not. spares_a_pair) then
            gradient_slot = gradient_base + c + (d - 1)*num_vels
        else if (c == d) then
            gradient_slot = gradient_base + c
        else
            gradient_slot = merge(spare_base, gradient_base + 2*(c + d) - 3, c + d == 5) + merge(1, 2, c < d)
        end if
    end function gradient_slot

    !> A face has no use for the pair that lies within it, so the pair of y and z takes that one's place.
    pure subroutine on_entry(axis, v)
        $:GPU_ROUTINE(parallelism='[seq]')
        integer, intent(in) :: axis
        integer, intent(inout) :: v
        integer :: unused

        if (.not. spares_a_pair) return
        unused = merge(gradient_slot(2, 3), gradient_slot(1, 5 - axis), axis == 1)
        v = v + merge(gradient_slot(2, 3) - unused, 0, v >= unused .and. v <= unused + 1)
    end subroutine on_entry

    !> From one side's `extra`. Of a pair that was spared it has other numbers, which no traction on that face feels.
    pure subroutine side_gradient(extra, axis, gradient)
        $:GPU_ROUTINE(parallelism='[seq]')
        real(wp), intent(in) :: extra(num_extra)
        integer, intent(in) :: axis
        real(wp), intent(out) :: gradient(num_vels, num_vels)
        integer :: c, d

        gradient = 0.0_wp
        do d = 1, merge(num_dims, 0, reconstructed_gradients)
            do c = 1, num_vels
                if (.not. (spares_a_pair .and. c + d == 5)) then
                    gradient(c, d) = extra(gradient_slot(c, d) - num_vars)
                else if (c < d) then
                    gradient(c, d) = merge(extra(gradient_slot(1, 3) - num_vars), extra(gradient_slot(1, 2) - num_vars), axis == 2)
                else
                    gradient(c, d) = merge(extra(gradient_slot(3, 1) - num_vars), extra(gradient_slot(2, 1) - num_vars), axis == 2)
                end if
            end do
        end do
    end subroutine side_gradient

    !> `row` of the table `constants`, mixed by volume.
    pure function mixed_viscosity(w, constants, row) result(mu)
        $:GPU_ROUTINE(parallelism='[seq]')
        real(wp), intent(in) :: w(num_carried)
        real(wp), intent(in), contiguous :: constants(:, :)
        integer, intent(in) :: row
        real(wp) :: mu, shares(num_fluids), filled
        integer :: f

        call volume_shares(w, shares, filled)
        mu = 0.0_wp
        do f = 1, num_fluids
            mu = mu + filled*shares(f)*constants(row, f)
        end do
        mu = max(mu, 0.0_wp)
    end function mixed_viscosity

    !> The gradient at the face after cell (i, j, k): one difference across the face, and along it the mean of the
    !> four differences that touch its two cells.
    pure subroutine differenced_gradient(prim, dx, dy, dz, i, j, k, axis, gradient)
        $:GPU_ROUTINE(parallelism='[seq]')
        real(wp), intent(in), contiguous :: prim(i0:, j0:, k0:, :), dx(i0:), dy(j0:), dz(k0:)
        integer, intent(in) :: i, j, k, axis
        real(wp), intent(out) :: gradient(num_vels, num_vels)
        real(wp) :: width, ahead, behind, here, there
        integer :: c, d, di, dj, dk, ni, nj, nk

        gradient = 0.0_wp
        ni = i + along(axis, 1)
        nj = j + along(axis, 2)
        nk = k + along(axis, 3)
        do d = 1, num_dims
            di = along(d, 1)
            dj = along(d, 2)
            dk = along(d, 3)
            width = on_axis(d, dx(i), dy(j), dz(k))
            ahead = 2.0_wp/(width + on_axis(d, dx(i + di), dy(j + dj), dz(k + dk)))
            if (along(axis, d) == 1) then
                do c = 1, num_vels
                    gradient(c, d) = ahead*(prim(ni, nj, nk, num_fluids + c) - prim(i, j, k, num_fluids + c))
                end do
            else
                behind = 2.0_wp/(width + on_axis(d, dx(i - di), dy(j - dj), dz(k - dk)))
                do c = first_vel, last_vel
                    here = prim(i, j, k, c)
                    there = prim(ni, nj, nk, c)
                    gradient(c - num_fluids, d) = &
                        0.25_wp*(ahead*((prim(i + di, j + dj, k + dk, c) - here) + (prim(ni + di, nj + dj, nk + dk, c) - there)) &
                                 + behind*((here - prim(i - di, j - dj, k - dk, c)) + (there - prim(ni - di, nj - dj, nk - dk, c))))
                end do
            end if
        end do
    end subroutine differenced_gradient

    !> Turns derivatives by the coordinates into the gradient at radius r, where the velocity is `u`. An axisymmetric
    !> flow has one more entry, `hoop`: the rate at which rings stretch.
    pure subroutine bend_gradient(u, r, gradient, hoop)
        $:GPU_ROUTINE(parallelism='[seq]')
        real(wp), intent(in) :: u(num_vels), r
        real(wp), intent(inout) :: gradient(num_vels, num_vels)
        real(wp), intent(out) :: hoop
        real(wp) :: curvature

        hoop = 0.0_wp
        if (.not. cylindrical) return
        curvature = merge(1.0_wp/sign(max(abs(r), tiny(r)), r), 0.0_wp, abs(r) > 0.0_wp)
        if (axisymmetric) then
            hoop = merge(u(radial)*curvature, gradient(radial, radial), abs(r) > 0.0_wp)
        else
            gradient(radial, angular) = gradient(radial, angular) - u(angular)
            gradient(angular, angular) = gradient(angular, angular) + u(radial)
            gradient(:, angular) = curvature*gradient(:, angular)
        end if
    end subroutine bend_gradient

    !> The force per area that the stress exerts across a face, and the normal stress around the axis.
    pure subroutine traction_of(gradient, hoop, shear, bulk, normal, traction, hoop_stress)
        $:GPU_ROUTINE(parallelism='[seq]')
        real(wp), intent(in) :: gradient(num_vels, num_vels), hoop, shear, bulk, normal(num_vels)
        real(wp), intent(out) :: traction(num_vels), hoop_stress
        real(wp) :: dilatation
        integer :: c, d

        dilatation = gradient(1, 1)
        do d = 2, num_dims
            dilatation = dilatation + gradient(d, d)
        end do
        if (axisymmetric) dilatation = dilatation + hoop
        do c = 1, num_vels
            traction(c) = (bulk - (2.0_wp/3.0_wp)*shear)*dilatation*normal(c)
            do d = 1, num_dims
                traction(c) = traction(c) + shear*(gradient(c, d) + gradient(d, c))*normal(d)
            end do
        end do
        hoop_stress = (bulk - (2.0_wp/3.0_wp)*shear)*dilatation + 2.0_wp*shear*hoop
    end subroutine traction_of

    !> The whole stress in cell (i, j, k), at radius r, from its velocity's derivatives by the coordinates.
    pure subroutine cell_stress(prim, constants, i, j, k, r, derivatives, stress)
        $:GPU_ROUTINE(parallelism='[seq]')
        real(wp), intent(in), contiguous :: prim(i0:, j0:, k0:, :), constants(:, :)
        integer, intent(in) :: i, j, k
        real(wp), intent(in) :: r, derivatives(num_vels, num_vels)
        real(wp), intent(out) :: stress(num_vels, num_vels)
        real(wp) :: w(num_carried), gradient(num_vels, num_vels), normal(num_vels), traction(num_vels), shear(2), hoop, hoop_stress
        integer :: v

        do v = 1, num_carried
            w(v) = prim(i, j, k, v)
        end do
        gradient = derivatives
        call bend_gradient(w(first_vel:last_vel), r, gradient, hoop)
        shear = mixed_viscosity(w, constants, fluid_shear)
        $:each('ON_VISCOSITY', 'prim, constants, i, j, k, 0, gradient, hoop, shear')
        do v = 1, num_vels
            call unit_normal(v, normal)
            call traction_of(gradient, hoop, shear(1), mixed_viscosity(w, constants, fluid_bulk), normal, traction, hoop_stress)
            stress(:, v) = traction
        end do
    end subroutine cell_stress

    !> Adds `share` of one stress, which works at the velocity `u`, to the flux. MFC leaves out the hoop stress.
    pure subroutine add_stress(share, gradient, hoop, shear, bulk, u, normal, face, f)
        $:GPU_ROUTINE(parallelism='[seq]')
        real(wp), intent(in) :: share, gradient(num_vels, num_vels), hoop, shear, bulk, u(num_vels), normal(num_vels)
        real(wp), intent(inout) :: face(num_face), f(num_fluxes)
        real(wp) :: traction(num_vels), hoop_stress
        integer :: c

        call traction_of(gradient, hoop, shear, bulk, normal, traction, hoop_stress)
        do c = 1, num_vels
            f(last_stress - 1 - num_vels + c) = f(last_stress - 1 - num_vels + c) - share*traction(c)
        end do
        f(last_stress) = f(last_stress) - share*dot_product(traction, u)
        if (axisymmetric .and. .not. mfc_compatible) face(hoop_pressure) = face(hoop_pressure) - share*hoop_stress
    end subroutine add_stress

    !> HLLC has a velocity on the face, where the mean stress works. The other solvers average each side's own work.
    pure subroutine on_face(prim, dx, dy, dz, radius, constants, i, j, k, axis, left, right, extra_l, extra_r, face, f)
        $:GPU_ROUTINE(parallelism='[seq]')
        real(wp), intent(in), contiguous :: prim(i0:, j0:, k0:, :), dx(i0:), dy(j0:), dz(k0:), radius(j0:), constants(:, :)
        integer, intent(in) :: i, j, k, axis
        real(wp), intent(in) :: left(num_carried), right(num_carried), extra_l(num_extra), extra_r(num_extra)
        real(wp), intent(inout) :: face(num_face), f(num_fluxes)
        real(wp), dimension(num_vels, num_vels) :: gradient_l, gradient_r, gradient
        real(wp) :: normal(num_vels), u(num_vels), shear(2), bulk(2), r, hoop_l, hoop_r
        integer :: c

        if (reconstructed_gradients) then
            call side_gradient(extra_l, axis, gradient_l)
            call side_gradient(extra_r, axis, gradient_r)
            u = 0.5_wp*(left(first_vel:last_vel) + right(first_vel:last_vel))
        else
            call differenced_gradient(prim, dx, dy, dz, i, j, k, axis, gradient_l)
            gradient_r = gradient_l
            do c = 1, num_vels
                u(c) = 0.5_wp*(prim(i, j, k, num_fluids + c) &
                               + prim(i + along(axis, 1), j + along(axis, 2), k + along(axis, 3), num_fluids + c))
            end do
        end if
        r = radius(j) + 0.5_wp*along(axis, 2)*dy(j)
        r = merge(r, 0.0_wp, r > 1.0e-8_wp*dy(j))  ! on the axis, whatever the rounding
        call bend_gradient(u, r, gradient_l, hoop_l)
        call bend_gradient(u, r, gradient_r, hoop_r)
        if (mfc_compatible) then  ! its axisymmetric faces have the planar stress
            hoop_l = 0.0_wp
            hoop_r = 0.0_wp
        end if
        gradient = 0.5_wp*(gradient_l + gradient_r)

        shear = [mixed_viscosity(left, constants, fluid_shear), mixed_viscosity(right, constants, fluid_shear)]
        bulk = [mixed_viscosity(left, constants, fluid_bulk), mixed_viscosity(right, constants, fluid_bulk)]
        $:each('ON_VISCOSITY', 'prim, constants, i, j, k, axis, gradient, 0.5_wp*(hoop_l + hoop_r), shear')
        call unit_normal(axis, normal)
        if (has_face_velocity) then
            u = face(:num_vels)
            call add_stress(1.0_wp, gradient, 0.5_wp*(hoop_l + hoop_r), 0.5_wp*sum(shear), 0.5_wp*sum(bulk), u, normal, face, f)
        else
            call add_stress(0.5_wp, gradient_l, hoop_l, shear(1), bulk(1), left(first_vel:last_vel), normal, face, f)
            call add_stress(0.5_wp, gradient_r, hoop_r, shear(2), bulk(2), right(first_vel:last_vel), normal, face, f)
        end if
    end subroutine on_face

    !> Explicit diffusion is stable up to dx**2/(2 nu) for each axis, and a compression feels 4/3 of the shear viscosity.
    pure subroutine on_time_step(w, constants, gas, width, time)
        $:GPU_ROUTINE(parallelism='[seq]')
        real(wp), intent(in) :: w(num_carried), gas(num_gas), width
        real(wp), intent(in), contiguous :: constants(:, :)
        real(wp), intent(inout) :: time
        real(wp) :: shear, bulk, mu

        shear = mixed_viscosity(w, constants, fluid_shear)
        bulk = mixed_viscosity(w, constants, fluid_bulk)
        mu = max(floor_value, merge(max(shear, bulk), 2*num_dims*((4.0_wp/3.0_wp)*shear + bulk), mfc_compatible))
        time = min(time, gas(density)*width**2/mu)
    end subroutine on_time_step
end module viscosity
