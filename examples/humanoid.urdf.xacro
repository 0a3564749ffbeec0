<!-- A synthetic humanoid of 47 kg. It faces along x, with z up. Its soles lie at z = -0.05 in the feet's frames. -->
<robot name="humanoid" xmlns:xacro="http://www.ros.org/wiki/xacro">
  <xacro:macro name="body" params="name mass center:=0 sole:=false">
    <link name="${name}">
      <inertial>
        <origin xyz="0 0 ${center}"/>
        <mass value="${mass}"/>
        <inertia ixx="${0.01 * mass}" iyy="${0.01 * mass}" izz="${0.004 * mass}" ixy="0" ixz="0" iyz="0"/>
      </inertial>
      <xacro:if value="${sole}">
        <collision><origin xyz="0 0 -0.04"/><geometry><box size="0.2 0.08 0.02"/></geometry></collision>
      </xacro:if>
    </link>
  </xacro:macro>

  <xacro:macro name="hinge" params="name parent child axis lower upper at:='0 0 0' mass:=0.5 center:=0 sole:=false">
    <xacro:body name="${child}" mass="${mass}" center="${center}" sole="${sole}"/>
    <joint name="${name}" type="revolute">
      <parent link="${parent}"/>
      <child link="${child}"/>
      <origin xyz="${at}"/>
      <axis xyz="${axis}"/>
      <limit lower="${lower}" upper="${upper}" velocity="2" effort="120"/>
    </joint>
  </xacro:macro>

  <xacro:macro name="limbs" params="side y">
    <xacro:hinge name="${side}_hip_yaw" parent="pelvis" child="${side}_hip_1" axis="0 0 1" lower="-0.7" upper="0.7"
                 at="0 ${0.1 * y} -0.05"/>
    <xacro:hinge name="${side}_hip_roll" parent="${side}_hip_1" child="${side}_hip_2" axis="1 0 0" lower="-0.5" upper="0.5"/>
    <xacro:hinge name="${side}_hip_pitch" parent="${side}_hip_2" child="${side}_thigh" axis="0 1 0" lower="-2" upper="0.5"
                 mass="4" center="-0.17"/>
    <xacro:hinge name="${side}_knee" parent="${side}_thigh" child="${side}_shank" axis="0 1 0" lower="0.1" upper="2.3"
                 at="0 0 -0.38" mass="2.5" center="-0.17"/>
    <xacro:hinge name="${side}_ankle_pitch" parent="${side}_shank" child="${side}_ankle" axis="0 1 0" lower="-0.9" upper="0.7"
                 at="0 0 -0.38"/>
    <xacro:hinge name="${side}_ankle_roll" parent="${side}_ankle" child="${side}_foot" axis="1 0 0" lower="-0.4" upper="0.4"
                 center="-0.03" sole="true"/>

    <xacro:hinge name="${side}_shoulder_pitch" parent="chest" child="${side}_shoulder_1" axis="0 1 0" lower="-3" upper="1"
                 at="0 ${0.2 * y} 0.35"/>
    <xacro:hinge name="${side}_shoulder_roll" parent="${side}_shoulder_1" child="${side}_shoulder_2" axis="${y} 0 0"
                 lower="-0.3" upper="1.4"/>
    <xacro:hinge name="${side}_shoulder_yaw" parent="${side}_shoulder_2" child="${side}_upper_arm" axis="0 0 1"
                 lower="-1.5" upper="1.5" mass="1.5" center="-0.13"/>
    <xacro:hinge name="${side}_elbow" parent="${side}_upper_arm" child="${side}_forearm" axis="0 -1 0" lower="0.1" upper="2.4"
                 at="0 0 -0.28" mass="1.25" center="-0.14"/>
    <link name="${side}_hand"/>
    <joint name="${side}_wrist" type="fixed">
      <parent link="${side}_forearm"/>
      <child link="${side}_hand"/>
      <origin xyz="0 0 -0.3"/>
    </joint>
  </xacro:macro>

  <xacro:body name="pelvis" mass="7"/>
  <xacro:hinge name="waist_yaw" parent="pelvis" child="waist" axis="0 0 1" lower="-1" upper="1" at="0 0 0.1"/>
  <xacro:hinge name="waist_pitch" parent="waist" child="chest" axis="0 1 0" lower="-0.3" upper="0.8" mass="15" center="0.25"/>
  <xacro:limbs side="left" y="1"/>
  <xacro:limbs side="right" y="-1"/>
</robot>
